// Conveniences only: the pages work without this.
const search = document.querySelector("form[role=search]");

// An address holds only what was chosen.
search?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// A search by a picture takes the filters as they stand in the form, whether or not they have been sent.
document.querySelector("form[action=upload]")?.addEventListener("formdata", ({ formData }) => {
  formData.set("search", new URLSearchParams(new FormData(search)));
});

// Back may bring the page as it was left, with a form that describes the next search and not these results.
addEventListener("pageshow", ({ persisted }) => persisted && search?.reset());

// On a phone, the filters would push the memes out of sight.
if (matchMedia("(max-width: 36rem)").matches) document.querySelector("#filters:not([data-keep])")?.removeAttribute("open");

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const target = document.querySelector({ "/": "[name=q]", "[": "[rel=prev]", "]": "[rel=next]" }[event.key] ?? "none");
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

// A picture that cannot be drawn gives way to the reason.
const explain = async (picture) => {
  const text = await fetch(picture.src).then((response) => response.text(), () => "");
  const reason = new DOMParser().parseFromString(text, "text/html").querySelector("[role=alert]");
  picture.replaceWith(Object.assign(document.createElement("span"), {
    className: "warning undrawn",
    textContent: reason?.textContent ?? "The picture did not load.",
  }));
};
document.addEventListener("error", ({ target }) => target.matches("img") && explain(target), true);
for (const picture of document.images) if (picture.complete && !picture.naturalWidth) explain(picture);
