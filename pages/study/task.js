// The pages work without this, and the server checks every rule and time again.
const form = document.querySelector("form[data-questions]");

if (form) {
  const inputs = (name) => [...form.querySelectorAll(`input[name=${name}]`)];
  const anchors = document.getElementById("anchors");

  // Time counts while the memes can be seen. A meme's first question ends when it is answered.
  const pictures = [...form.querySelectorAll("img")];
  const isShown = (picture) => picture.complete && picture.naturalWidth > 0;
  const seconds = Array(Number(form.dataset.questions)).fill(0);
  let question = 0, since = performance.now(), wasVisible = false;
  const tick = () => {
    const now = performance.now();
    if (wasVisible) seconds[question] += (now - since) / 1000;
    [since, wasVisible] = [now, !document.hidden && pictures.every(isShown)];
  };

  // Nothing can be answered until every picture has loaded.
  const trouble = document.getElementById("trouble");
  const checkPictures = (isOverdue) => {
    const missing = pictures.filter((picture) => !isShown(picture));
    for (const control of form.querySelectorAll("label input, #next")) control.disabled = missing.length > 0;
    inputs("pictures")[0].value = missing.length ? "unchecked" : "loaded";
    trouble.hidden = !missing.some((picture) => picture.complete || isOverdue);
    if (!missing.length) clearTimeout(patience);
    tick();
  };
  const patience = setTimeout(checkPictures, 8000, true);
  for (const picture of pictures) picture.onload = picture.onerror = () => checkPictures();
  checkPictures();
  trouble.querySelector("button").addEventListener("click", () => location.assign(`task${location.search}`));

  document.addEventListener("visibilitychange", tick);
  form.addEventListener("formdata", ({ formData }) => {
    tick();
    for (const value of seconds) formData.append("seconds", value.toFixed(3));
  });

  form.addEventListener("change", ({ target }) => {
    if (target.name === "understanding") {
      tick();
      question = 1;
      if (anchors) anchors.disabled = target.value === "not_english";
    } else if (target.name === "anchor") {
      const isFull = inputs("anchor").filter((word) => word.checked).length >= anchors.dataset.most;
      for (const word of inputs("anchor")) word.disabled = isFull && !word.checked;
    } else {
      inputs(target.name === "best" ? "worst" : "best")[target.value].checked = false;
    }
  });

  // The arrow keys choose each meme that they pass. So they skip the one with the other answer, which would be lost.
  form.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    const other = { best: "worst", worst: "best" }[event.target.name];
    if (!step || !other || event.altKey || event.metaKey) return;
    event.preventDefault();
    const free = inputs(event.target.name).filter((input) => input === event.target || !inputs(other)[input.value].checked);
    const next = free.at((free.indexOf(event.target) + step) % free.length);
    next.focus();
    next.click();
  });

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const choice = [...form.querySelectorAll("[data-key]")].find((input) => input.dataset.key === event.key.toLowerCase());
    choice?.focus();
    choice?.click();
  });
}
