// An element with `data-from` is filled with its namesake from that address, and with `data-every`, again and again.
for (const element of document.querySelectorAll("[data-from]")) {
  const { from, every } = element.dataset;
  const trouble = Object.assign(document.createElement("p"), { className: "warning", role: "alert" });
  let lastHeard = new Date();

  // Whoever is reading by keyboard keeps their place.
  const replaceContent = (fresh) => {
    const stops = () => [...element.querySelectorAll("a, [tabindex]")];
    const place = stops().indexOf(document.activeElement);
    element.replaceChildren(...fresh.childNodes);
    stops()[place]?.focus({ preventScroll: true });
  };

  const fill = async () => {
    const signal = every ? AbortSignal.timeout(10_000) : undefined;
    const text = await fetch(from, { signal }).then((response) => response.text()).catch(() => "");
    const page = new DOMParser().parseFromString(text, "text/html");
    const fresh = page.getElementById(element.id);
    const problem = page.querySelector("[role=alert]")?.textContent ?? "The server does not answer.";
    if (fresh) {
      if (fresh.innerHTML !== element.innerHTML) replaceContent(fresh);
      lastHeard = new Date();
      trouble.remove();
    } else if (every) {
      trouble.textContent = `${problem} What you see below is from ${lastHeard.toLocaleString()}, and may be out of date.`;
      if (!trouble.isConnected) element.before(trouble);
    } else {
      trouble.textContent = problem;
      element.replaceChildren(trouble);
    }
    if (every) setTimeout(fill, 1000 * every);
  };
  setTimeout(fill, 1000 * (every ?? 0));
}
