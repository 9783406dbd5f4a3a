// The entry point of the report: renders its charts and worklists, and sets the base URL of the MLflow links.
function scrollToStartNode(map) {
  const startBox = map.querySelector(".terminal")?.getBoundingClientRect();
  if (startBox) map.scrollLeft += startBox.left - map.getBoundingClientRect().left - (map.clientWidth - startBox.width) / 2;
}

function setLinkBaseUrl(baseUrl) {
  for (const link of document.querySelectorAll("a[data-view]")) {
    link.href = baseUrl.replace(/\/+$/, "") + link.dataset.view;
  }
}

// The MLflow UI embeds the report in a sandboxed iframe that blocks navigation, so show copyable URLs.
function replaceLinksWithUrls(baseUrl) {
  for (const link of document.querySelectorAll("a[data-view]")) {
    const code = Object.assign(document.createElement("code"), { textContent: baseUrl + link.dataset.view });
    code.className = "url";
    link.replaceWith("These runs, in this MLflow UI (copy into the address bar): ", code);
  }
  document.querySelector("#ui")?.remove();
}

// In that iframe a fragment link would reload the page, which is blocked too.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    if (location.protocol !== "blob:") return;
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}

if (location.protocol === "blob:") {
  replaceLinksWithUrls(new URL(location.href).origin);
}
document.querySelector("#ui input")?.addEventListener("input", ({ target }) => {
  if (/^https?:\/\//.test(target.value)) setLinkBaseUrl(target.value);
});
for (const select of document.querySelectorAll(".column-waits select")) {
  const tables = select.closest(".column-waits").querySelectorAll("table");
  const showSelectedTable = () => tables.forEach((table, index) => (table.hidden = index !== select.selectedIndex));
  select.addEventListener("change", showSelectedTable);
  // A browser may restore the selection on reload.
  showSelectedTable();
}
for (const map of document.querySelectorAll(".map")) {
  new ResizeObserver(() => scrollToStartNode(map)).observe(map);
}

for (const root of document.querySelectorAll(".worklist")) {
  new Worklist(root, await decodePayload(root)).setState(new URLSearchParams());
}
for (const root of document.querySelectorAll(".forecast")) {
  const { periods, open_case_count: openCount } = await decodePayload(root);
  await new Forecast(root).show(periods, openCount);
}
for (const [index, container] of document.querySelectorAll("[data-spec]").entries()) {
  await new ChartContainer(container).render(JSON.parse(container.dataset.spec));
  // Yield to the event loop, so that the page stays responsive while the remaining charts render.
  if (index % 8 === 7) await new Promise((resolve) => setTimeout(resolve));
}
document.body.dataset.rendered = "";
