const cards = [...document.querySelectorAll(".pairs figure")];
const filters = [...document.querySelectorAll("[data-filter]")];

document.querySelector(".controls").addEventListener("change", () => {
  for (const card of cards) {
    card.hidden = filters.some(({ value, dataset }) => value && card.dataset[dataset.filter] !== value);
  }
});

// As in every CSV of ours, an apostrophe keeps a spreadsheet from running a name as a formula.
const cell = (text) => `"${text.replace(/^(?!\s*[-+]\d+(\.\d+)?$)'*\s*[-=+@]/, "'$&").replaceAll('"', '""')}"`;

document.querySelector("#save").addEventListener("click", () => {
  const rows = cards
    .map((card) => ({ ...card.dataset, chosen: card.querySelector("select").value }))
    .filter(({ chosen, automatic }) => chosen !== automatic)
    .map(({ dataset, file, chosen }) => [dataset, file, chosen].map(cell).join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([["dataset,file,verdict", ...rows, ""].join("\n")], { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
});
