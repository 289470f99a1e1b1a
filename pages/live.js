// An element with `data-from` is filled with its namesake from that address, and with `data-every`, again and again.
for (const element of document.querySelectorAll("[data-from]")) {
  const { from, every } = element.dataset;
  const fill = async () => {
    const text = await fetch(from).then((response) => response.text(), () => "");
    const fetched = new DOMParser().parseFromString(text, "text/html");
    const fresh = fetched.getElementById(element.id) ?? (!every && fetched.querySelector("[role=alert]"));
    // Whoever is reading by keyboard keeps their place.
    if (fresh && !element.contains(document.activeElement)) element.replaceChildren(...fresh.childNodes);
  };
  if (every) setInterval(fill, 1000 * every);
  else fill();
}
