const cards = [...document.querySelectorAll(".pairs figure")];
const menuOf = (card) => card.querySelector("select");

// The browser keeps each choice with its time, so that reloads, reruns and other tabs all agree on which is the latest.
const keyOf = ({ dataset: { dataset, file, image } }) => JSON.stringify(["memetrics verdict", dataset, file, image]);
const unkept = new Map(); // the choices that the browser refused to keep

const keep = (card, choice) => {
  try {
    localStorage.setItem(keyOf(card), JSON.stringify(choice));
  } catch {
    unkept.set(card, choice);
  }
};

const kept = (card) => {
  try {
    return unkept.get(card) ?? JSON.parse(localStorage.getItem(keyOf(card)));
  } catch {
    return null;
  }
};

// A choice is pending until a run has taken it in, or a later one.
const latest = (card) => {
  const decided = Number(card.dataset.decided);
  const { chosen, at = 1 } = kept(card) ?? {};
  return chosen && at > decided ? { chosen, at, isPending: true } : { chosen: card.dataset.verdict, at: decided };
};

const show = () => {
  for (const card of cards) {
    menuOf(card).value = latest(card).chosen;
    card.classList.toggle("changed", menuOf(card).value !== card.dataset.verdict);
  }
  const count = document.querySelectorAll(".changed").length;
  const fate = unkept.size ? "lost if you leave, as this browser keeps nothing" : "kept in this browser";
  document.querySelector("#state").textContent = count ? `${count} changed since this run, ${fate}.` : "";
};
show();
addEventListener("storage", show);
addEventListener("focus", show);

for (const card of cards) {
  card.addEventListener("change", ({ target }) => {
    const choice = { chosen: target.value, at: Math.max(Date.now(), latest(card).at + 1) };
    // An image that is in two data sets has one verdict.
    const twins = cards.filter(({ dataset }) => dataset.file === card.dataset.file && dataset.image === card.dataset.image);
    for (const twin of twins) keep(twin, choice);
    show();
  });
}

// A card stays in sight when its own verdict changes, so that a slip can be undone.
document.querySelector(".controls").addEventListener("change", () => {
  const verdict = document.querySelector("[data-filter=verdict]").value;
  const dataset = document.querySelector("[data-filter=dataset]")?.value;
  for (const card of cards) {
    card.hidden = Boolean((verdict && menuOf(card).value !== verdict) || (dataset && card.dataset.dataset !== dataset));
  }
});

// As in every CSV of ours, an apostrophe keeps a spreadsheet from running a name as a formula.
const cell = (text) => `"${text.replace(/^(?!\s*[-+]\d+(\.\d+)?$)'*\s*[-=+@]/, "'$&").replaceAll('"', '""')}"`;

document.querySelector("#save").addEventListener("click", () => {
  show();
  const rows = ["dataset,file,verdict,decided_at"];
  for (const card of cards) {
    const { chosen, at, isPending } = latest(card);
    if (isPending || chosen !== card.dataset.automatic) {
      rows.push([card.dataset.dataset, card.dataset.file, chosen, new Date(at).toISOString()].map(cell).join(","));
    }
  }
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([rows.join("\n"), "\n"], { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
});
