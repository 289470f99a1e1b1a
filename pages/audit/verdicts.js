const cards = [...document.querySelectorAll(".pairs figure")];
const filters = [...document.querySelectorAll("[data-filter]")];
const choiceOf = (card) => card.querySelector("select");
const isNew = (card) => choiceOf(card).value !== card.dataset.verdict;

document.querySelector(".controls").addEventListener("change", () => {
  for (const card of cards) {
    card.hidden = filters.some(({ value, dataset }) => value && card.dataset[dataset.filter] !== value);
  }
});

// The browser keeps each choice, by image, until a run has taken in a person's verdict on that image.
const keyOf = ({ dataset: { dataset, file, image } }) => JSON.stringify(["memetrics verdict", dataset, file, image]);
let canKeep = true;
const keeping = (action) => {
  try {
    action();
  } catch {
    canKeep = false;
  }
};

const showState = () => {
  for (const card of cards) card.classList.toggle("changed", isNew(card));
  const count = cards.filter(isNew).length;
  const kept = canKeep ? "kept in this browser" : "lost if you leave, as this browser keeps nothing";
  document.querySelector("#state").textContent = count ? `${count} changed since this run, ${kept}.` : "";
};

for (const card of cards) {
  const { verdict, automatic } = card.dataset;
  keeping(() => {
    const { chosen, over } = JSON.parse(localStorage.getItem(keyOf(card))) ?? {};
    const isTakenIn = chosen === verdict || (over !== verdict && verdict !== automatic);
    if (isTakenIn) localStorage.removeItem(keyOf(card));
    else if (chosen) choiceOf(card).value = chosen;
  });
  card.addEventListener("change", ({ target }) => {
    keeping(() => localStorage.setItem(keyOf(card), JSON.stringify({ chosen: target.value, over: verdict })));
    showState();
  });
}
showState();

// As in every CSV of ours, an apostrophe keeps a spreadsheet from running a name as a formula.
const cell = (text) => `"${text.replace(/^(?!\s*[-+]\d+(\.\d+)?$)'*\s*[-=+@]/, "'$&").replaceAll('"', '""')}"`;

document.querySelector("#save").addEventListener("click", () => {
  const rows = cards
    .filter((card) => isNew(card) || card.dataset.verdict !== card.dataset.automatic)
    .map((card) => [card.dataset.dataset, card.dataset.file, choiceOf(card).value].map(cell).join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([["dataset,file,verdict", ...rows, ""].join("\n")], { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
});
