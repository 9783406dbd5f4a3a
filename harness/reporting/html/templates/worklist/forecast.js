// The forecast component: a summary, two charts, a table and the measured error of a list of `ForecastPeriod`.
const parseTime = (text) => Date.parse(`${text}Z`) / 1000;
const sumField = (periods, name) => periods.reduce((sum, period) => sum + period[name], 0);
// `until` is the midnight after a period's last day.
const getLastDay = (period) => parseTime(period.until) - DAY;

function formatPeriod(period) {
  const [start, lastDay] = [parseTime(period.start), getLastDay(period)];
  if (start >= lastDay) return formatDate(lastDay, { withYear: false, withWeekday: true });
  return `${formatDate(start, { withYear: false })} to ${formatDate(lastDay, { withYear: false })}`;
}

// Plots `name`, which is "closing" or "backlog", with its 90% interval. The backlog starts at `openCount`.
function plotForecast(periods, name, openCount) {
  const values = periods.map((period) => ({
    day: formatDate(getLastDay(period), { withYear: false }), period: formatPeriod(period), isPartial: period.is_partial,
    expected: period[name], low: period[`${name}_low`], high: period[`${name}_high`],
  }));
  if (name === "backlog") values.unshift({ day: "now", period: "now", expected: openCount, low: openCount, high: openCount });
  const x = { field: "day", type: "ordinal", sort: null, title: null, axis: { labelAngle: 0, labelOverlap: "parity", labelSeparation: 6 } };
  const tooltip = [{ field: "period" }, ...["expected", "low", "high"].map((field) => ({ field, type: "quantitative", format: ",.0f" }))];
  const encodeCount = (field) => ({ field, type: "quantitative", title: "cases" });
  const [expected, interval] = [{ y: encodeCount("expected") }, { y: encodeCount("low"), y2: { field: "high" } }];
  const opacity = { condition: { test: "datum.isPartial", value: 0.4 }, value: 1 };
  const layer = name === "closing" ? [
    { mark: { type: "bar", color: "#8fb3e8" }, encoding: { ...expected, opacity } },
    { mark: { type: "rule", color: "#1f5fbf", strokeWidth: 2 }, encoding: interval },
  ] : [
    { mark: { type: "area", color: "#dbe7f8" }, encoding: interval },
    { mark: { type: "line", color: "#1f5fbf", point: { color: "#1f5fbf" } }, encoding: expected },
  ];
  return { data: { values }, height: 220, encoding: { x, tooltip }, layer };
}

function renderForecastTable(periods) {
  const columns = [["arriving", "New"], ["handed_in", "Handed in"], ["handed_out", "Handed out"], ["closing", "Closed"], ["backlog", "Open at the end"]]
    .filter(([name]) => name.startsWith("handed") ? sumField(periods, name) >= 0.05 : periods[0][name] !== null);
  const renderCount = (period, name) => createElement("td.numeric", formatNumber(period[name]),
    `${name}_low` in period && createElement("small", `${formatCount(period[`${name}_low`])} to ${formatCount(period[`${name}_high`])}`));
  const renderRow = (period) => createElement("tr",
    createElement("td", formatPeriod(period), period.is_partial && createElement("small", `only ${formatDuration(parseTime(period.until) - parseTime(period.start))}`)),
    columns.map(([name]) => renderCount(period, name)));
  const header = createElement("tr", createElement("th", "Period"), columns.map(([name, title]) => createElement(`${name}_low` in periods[0] ? "th.numeric.has-range" : "th.numeric", title)));
  return createElement("table", createElement("thead", header), createElement("tbody", periods.map(renderRow)));
}

// Averages the errors of the full periods whose lead time the backtest could score.
function describeForecastError(allPeriods) {
  const periods = allPeriods.filter((period) => !period.is_partial && period.backlog_error !== null && period.closing_error !== null);
  if (!periods.length) return "The error of this forecast has not been measured.";
  const format = (name) => formatNumber(sumField(periods, name) / periods.length);
  const length = parseTime(periods.at(-1).until) - parseTime(periods.at(-1).start) > 2 * DAY ? "week" : "day";
  return `Tested on this log's past, the forecast of open cases was off by ${format("backlog_error")} on average, `
    + `against ${format("backlog_naive_error")} for assuming no change. That of a ${length}'s closings was off by `
    + `${format("closing_error")}, against ${format("closing_naive_error")} for assuming the recent average.`;
}

class Forecast {
  constructor(root) {
    this.root = root;
    this.charts = [...root.querySelectorAll(".chart")].map((element) => new ChartContainer(element));
  }

  // Shows `periods` for `openCount` cases that are open now. Without periods, only `message` is shown.
  async show(periods, openCount, message = "") {
    const { root } = this;
    root.querySelector(".message").textContent = message;
    root.querySelector(".content").hidden = !periods.length;
    if (!periods.length || periods === this.periods) return;
    this.periods = periods;
    const last = periods.at(-1);
    root.querySelector("h3").textContent = `By ${formatDate(getLastDay(last))}, about ${formatNoun(sumField(periods, "closing"), "case")} `
      + `will have closed, and ${formatCount(last.backlog)} will be open (${formatCount(last.backlog_low)} to ${formatCount(last.backlog_high)}), `
      + `against ${formatCount(openCount)} now`;
    root.querySelector(".accuracy").textContent = describeForecastError(periods);
    root.querySelector(".numbers").replaceChildren(renderForecastTable(periods));
    await Promise.all(["closing", "backlog"].map((name, index) => this.charts[index].render(plotForecast(periods, name, openCount))));
  }
}
