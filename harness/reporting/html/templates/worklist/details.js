// The dialog with one case's predictions, survival curve, reasons and history.
// Display names for the features of `zoo.inference.explain`.
const FEATURE_NAMES = [
  [/^activity:/, "Latest activity:"], [/^activity 1 before:/, "Previous activity:"],
  [/^activity 2 before:/, "The activity before the previous one:"], [/^silence:/, "Idle for:"],
  [/^the last wait:/, "Wait before the latest event:"],
];
const DIRECTION_PATTERN = / \((later|sooner|raises it|lowers it)\)(?:; |$)/;

function renderReasons(text) {
  // With directions, the parts alternate between a reason and its direction. The last part is empty.
  const parts = DIRECTION_PATTERN.test(text) ? text.split(DIRECTION_PATTERN).slice(0, -1)
    : text.split("; ").flatMap((reason) => [reason, null]);
  const list = createElement("ul.reason-list");
  for (let index = 0; index < parts.length; index += 2) {
    const reason = FEATURE_NAMES.reduce((result, [pattern, name]) => result.replace(pattern, name), parts[index]);
    const direction = parts[index + 1];
    const grade = ["later", "raises it"].includes(direction) ? "has_warnings" : "reliable";
    list.append(createElement("li", direction && createElement(`span.badge.${grade}`, direction), reason));
  }
  return list;
}

function renderHistory(rows, index, start) {
  const { lengths, omitted_counts: omittedCounts, times, columns } = rows.histories;
  const eventRows = Array.from({ length: lengths[index] }, (_, offset) => start + offset).reverse();
  const body = eventRows.map((row, position) => {
    const wait = (position ? times[row + 1] : rows.as_of[index]) - times[row];
    const details = columns.slice(1).filter(({ codes }) => codes[row] >= 0).map((column) => `${column.name}: ${getLabel(column, row)}`);
    return createElement("tr",
      createElement("td.time", formatDate(times[row]), !rows.is_date_only && createElement("small", formatDate(times[row], { withTime: true }).slice(-5))),
      createElement("td", getLabel(columns[0], row), createElement("small", details.join(" · "))),
      createElement("td.numeric", wait > 0 ? formatDuration(wait) : "–", !position && wait > 0 && createElement("small", "so far")));
  });
  const header = createElement("tr", createElement("th", "When"), createElement("th", "Activity"), createElement("th.numeric", "Wait after it"));
  return [
    createElement("h4", "History, latest first"),
    createElement("table.history", createElement("thead", header), createElement("tbody", body)),
    omittedCounts[index] > 0 && createElement("p.note", `The history omits ${formatNoun(omittedCounts[index], "earlier event")}.`),
  ];
}

// Evaluates the piecewise linear curve through `points` at `time` > 0. It is constant after its last point.
function interpolateSurvival(points, time) {
  const [[time0, survival0], [time1, survival1] = [time, survival0]] = points.slice(points.findLastIndex((point) => point[0] < time));
  return survival0 + (survival1 - survival0) * (time - time0) / (time1 - time0);
}

// Plots the survival function from `as_of`, far enough to show the deadline and the median.
function plotSurvival(rows, index, { curve_times: times, curves, columns }) {
  const asOf = rows.as_of[index];
  const points = [[0, 1], ...times.map((time, knot) => [time, curves[index][knot] / 100])];
  const findQuantile = (survival) => (points.find((point) => point[1] <= survival) ?? points.at(-1))[0];
  const lead = Math.max((columns.deadline?.[index] ?? asOf) - asOf, 0);
  const maxSpan = lead ? Math.min(Math.max(3 * lead, 1.3 * findQuantile(0.5)), 30 * lead) : 4 * findQuantile(0.5);
  const span = Math.max(1.25 * lead, Math.min(findQuantile(0.05), maxSpan), 60);
  // Between grid times the model's curve is not linear. Without pauses, the risk is its value at the deadline.
  if (lead && !rows.has_pauses) points.splice(points.findLastIndex(([time]) => time < lead) + 1, 0, [lead, columns.risk[index]]);
  const visiblePoints = [...points.filter(([time]) => time < span), [span, interpolateSurvival(points, span)]];
  const toDatum = ([time, survival]) => ({ time: 1000 * (asOf + time), survival });
  const format = span > 300 * DAY ? "%b %Y" : span > 4 * DAY ? "%-d %b" : "%a %H:%M";
  const x = { field: "time", type: "temporal", title: null, scale: { type: "utc" }, axis: { format, tickCount: 5, labelOverlap: true, labelSeparation: 8 } };
  const y = { field: "survival", type: "quantitative", title: null, scale: { domain: [0, 1] }, axis: { format: "%" } };
  const area = { type: "area", color: "#dbe7f8", opacity: 0.7, line: { color: "#1f5fbf" } };
  const layer = [{ data: { values: visiblePoints.map(toDatum) }, mark: area, encoding: { x, y } }];
  if (lead) {
    const survival = interpolateSurvival(points, lead);
    const label = rows.has_pauses ? "Deadline without pauses" : `${formatPercent(columns.risk[index])} at the deadline`;
    const data = { values: [{ ...toDatum([lead, survival]), label }] };
    const isRight = lead > 0.6 * span;
    const text = { type: "text", color: "#b3261e", fontSize: 13, fontWeight: 700, align: isRight ? "right" : "left", dx: isRight ? 4 : -4, dy: -10 };
    layer.push(
      { data, mark: { type: "rule", color: "#b3261e", strokeDash: [4, 3] }, encoding: { x } },
      { data, mark: { type: "point", color: "#b3261e", filled: true, size: 70, opacity: 1 }, encoding: { x, y } },
      { data, mark: text, encoding: { x, y: { value: 0 }, text: { field: "label" } } },
    );
  }
  return { height: 210, layer };
}

class CaseDialog {
  #historyStarts = [0];

  constructor(element, rows, columns) {
    Object.assign(this, { element, rows, columns, chart: new ChartContainer(createElement("div.chart")) });
    this.chart.element.style.minHeight = "210px";
    for (const length of rows.histories?.lengths ?? []) this.#historyStarts.push(this.#historyStarts.at(-1) + length);
    element.addEventListener("close", () => element.open || element.querySelector(".details").replaceChildren());
    // The content fills the dialog, so a click on the dialog itself is on its backdrop.
    element.addEventListener("click", ({ target }) => (target === element || target.closest(".close")) && element.close());
  }

  show(index) {
    const { rows, element } = this;
    const facts = this.columns.slice(1).map((column) => createElement("div",
      createElement("dt", column.title, column.subtitle && ` (${column.subtitle})`), createElement("dd", renderCell(column, index))));
    const curveModel = rows.models.find(({ curves, columns }) => curves.length && columns.prediction[index] !== null);
    element.querySelector("h3").textContent = `${capitalize(rows.noun)} ${rows.ids[index]}`;
    element.querySelector(".details").replaceChildren(createElement("div",
      rows.notes[index] && createElement("p.case-note", `${capitalize(rows.notes[index])}.`),
      createElement("dl.facts", facts),
      curveModel ? [createElement("h4", curveModel.curve_title), this.chart.element] : [],
      rows.models.flatMap((model) => this.#renderExplanation(model, index)),
      rows.histories ? renderHistory(rows, index, this.#historyStarts[index]) : [],
    ));
    element.showModal();
    element.scrollTop = 0;
    if (curveModel) this.chart.render(plotSurvival(rows, index, curveModel));
  }

  #renderExplanation({ question, columns }, index) {
    if (columns.prediction?.[index] === null) return [];
    const alternatives = [2, 3].filter((rank) => columns[`probability_${rank}`]?.[index] >= 0.005)
      .map((rank) => `${columns[`prediction_${rank}`][index]} (${formatPercent(columns[`probability_${rank}`][index])})`);
    const reasons = columns.reasons[index];
    return [
      createElement("h4", this.rows.models.length > 1 ? `Reasons: ${question}` : "Reasons"),
      reasons ? renderReasons(reasons) : createElement("p.note", reasons === null
        ? "Reasons were computed for the most urgent cases only. The option --explain adds them for all."
        : "Nothing stands out from similar cases."),
      alternatives.length > 0 && createElement("p", `Other possibilities: ${alternatives.join(", ")}.`),
    ];
  }
}
