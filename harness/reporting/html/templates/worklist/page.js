// The entry point of the worklist page: connects the worklist to the URL, the summary tiles and the forecast.
function renderTiles({ rows, matchingIndices, sectionCounts }) {
  const { columns } = rows.models[0];
  const renderTile = (value, label, isAlert) => createElement(isAlert ? "div.alert" : "div", createElement("b", value), " ", createElement("span", label));
  const selectSection = (section) => matchingIndices.filter((index) => rows.sections[index] === section);
  const tiles = [renderTile(formatCount(matchingIndices.length), "open now")];
  if (columns.risk) {
    const pendingCount = sectionCounts[PENDING];
    const expectedCount = Math.round(selectSection(PENDING).reduce((sum, index) => sum + columns.risk[index], 0));
    const [pendingLabel, verb] = columns.deadline ? ["not yet due", "be late"] : ["undecided", "have the outcome"];
    const positiveCount = matchingIndices.filter((index) => rows.is_positive[index]).length;
    const idleCount = positiveCount - sectionCounts[POSITIVE];
    const positiveLabel = `already ${columns.deadline ? "late" : "with the outcome"}${idleCount ? `, including ${formatCount(idleCount)} long idle` : ""}`;
    tiles.push(
      pendingCount ? renderTile(`about ${formatCount(expectedCount)}`, `of the ${formatCount(pendingCount)} ${pendingLabel} will ${verb}`, columns.deadline && expectedCount > 0)
        : renderTile("0", pendingLabel),
      renderTile(formatCount(positiveCount), positiveLabel, columns.deadline && positiveCount > 0),
    );
  } else if (sectionCounts[LONG_IDLE]) {
    tiles.push(renderTile(formatCount(sectionCounts[LONG_IDLE]), "long idle"));
  }
  const ages = matchingIndices.map((index) => rows.ages[index]).filter((age) => age !== null);
  if (ages.length) tiles.push(renderTile(formatDuration(Float64Array.from(ages).sort()[ages.length >> 1]), "median age"));
  return tiles;
}

// Shows the forecast of the first filtered `--show` column that has one, or else that of all cases.
function showSelectedForecast(forecast, forecasts, worklist) {
  const activeFilters = worklist?.filters.filter(({ control }) => control.value) ?? [];
  const pairs = activeFilters.map((filter) => [filter, forecasts.columns.find(({ name }) => filter.key === `column.${name}`)]);
  const [filter, column] = pairs.find(([{ control }, column]) => control.options && column && !column.refusal) ?? [];
  const ignoredTitles = activeFilters.filter((other) => other !== filter).map(({ title }) => title);
  const refusals = pairs.map(([, other]) => other?.refusal).filter(Boolean);
  const message = ignoredTitles.length ? `The forecast ignores these filters: ${ignoredTitles.join(", ")}. ${refusals.join(" ")}` : "";
  document.querySelector("#forecast h2").textContent = `Forecast for ${filter ? `${filter.title}: ${filter.control.value}` : "all cases"}`;
  if (!filter) return forecast.show(forecasts.periods, forecasts.open_case_count, message);
  const [, periods] = column.groups.find(([label]) => label === filter.control.value) ?? [];
  const openCount = [...worklist.rows.ids.keys()].filter(filter.createPredicate(filter.control.value)).length;
  return forecast.show(periods ?? [], openCount, periods ? message : "This group has no open cases and no recent arrivals.");
}

const [worklistRoot, forecastRoot] = [".worklist", ".forecast"].map((selector) => document.querySelector(selector));
const worklist = worklistRoot && new Worklist(worklistRoot, await decodePayload(worklistRoot));
if (worklist) {
  const readUrl = () => worklist.setState(new URLSearchParams(location.hash.slice(1)));
  worklist.addEventListener("filterchange", () => {
    document.querySelector(".tiles").replaceChildren(...renderTiles(worklist));
    document.querySelector(".filter-summary").textContent = worklist.filterSummary;
  });
  readUrl();
  addEventListener("hashchange", readUrl);
  // The state is in the fragment, which a browser does not send to a server that hosts the page.
  worklist.addEventListener("statechange", () => {
    const url = Object.assign(new URL(location.href), { hash: worklist.getState() });
    if (url.href !== location.href) history.replaceState(null, "", url);
  });
  worklist.enableFullPrinting();
}
for (const button of document.querySelectorAll("[data-target]")) {
  button.addEventListener("click", () => {
    const section = document.getElementById(button.dataset.target);
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}
document.querySelector(".print").addEventListener("click", () => print());
if (forecastRoot) {
  const [forecast, forecasts] = [new Forecast(forecastRoot), await decodePayload(forecastRoot)];
  worklist?.addEventListener("filterchange", () => showSelectedForecast(forecast, forecasts, worklist));
  await showSelectedForecast(forecast, forecasts, worklist);
}
document.body.dataset.rendered = "";
