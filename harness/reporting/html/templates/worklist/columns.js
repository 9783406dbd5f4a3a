// Defines the sections and the columns of a worklist. `rows` is a `WorklistRows`, and `index` selects a case.
const [PENDING, POSITIVE, NO_DEADLINE, LONG_IDLE] = [0, 1, 2, 3];
const PAUSED_NOTE = "clock paused";
// A predicted date includes the time of day if its range ends at most this many seconds after `as_of`.
const MAX_LEAD_WITH_TIME = 7 * DAY;
// A time beyond this fraction of the time grid is its end, since dates are rounded and in local time.
const GRID_END_FRACTION = 0.99;

// Returns the URL key, title and description of each section, in the order of `Section`.
function describeSections({ models: [{ columns }], noun }) {
  const pending = columns.deadline ? ["Can still be saved", "The deadline has not passed.", "Highest risk first."]
    : columns.risk ? ["Undecided", "The outcome has not occurred yet.", "Highest chance first."]
    : ["Active", "", columns.expected ? "Longest expected total duration first." : ""];
  const positive = columns.deadline ? ["late", "Already late", "The deadline has passed.", "Longest overdue first."]
    : ["occurred", "Has occurred", "The outcome has already occurred."];
  return [
    ["pending", ...pending],
    positive,
    ["no-deadline", "No deadline", `The export lacks the due date or the start, or the ${noun} has reached the predicted activity.`],
    ["idle", "Long idle", "Idle for unusually long, so predictions are uncertain. Check whether they are still needed."],
  ].map(([key, title, description, orderDescription]) => ({ key, title, description, orderDescription }));
}

const getLabel = (column, index) => column.labels[column.codes[index]] ?? MISSING_LABEL;

function encodeTextColumn(name, values) {
  const codes = new Map([...new Set(values)].map((label, code) => [label, code]));
  return { name, labels: [...codes.keys()], codes: values.map((label) => codes.get(label)) };
}

// Returns a function from a case's index to the rank of its text. The ranks are computed at the first call.
function createRankGetter(getText, count) {
  let ranks;
  return (index) => {
    if (!ranks) {
      const texts = [...new Set(Array.from({ length: count }, (_, row) => getText(row)))].filter((text) => text != null);
      const areNumbers = texts.every((text) => Number.isFinite(Number(text)));
      texts.sort(areNumbers ? (left, right) => left - right : collator.compare);
      ranks = new Map(texts.map((text, rank) => [text, rank]));
    }
    return ranks.get(getText(index)) ?? null;
  };
}

// An outcome other than lateness can be desirable, so it has a neutral colour.
function renderRisk(risk, isLateness) {
  const fill = createElement("i");
  fill.style.width = `${100 * risk}%`;
  return createElement(isLateness ? `span.bar.${risk >= 0.5 ? "high" : "low"}` : "span.bar", createElement("span", fill), formatPercent(risk));
}

function renderDeadline(rows, index, deadline) {
  const lead = deadline - rows.as_of[index];
  const date = formatDate(deadline, { withTime: !rows.is_date_only, withYear: getYear(deadline) !== getYear(rows.as_of[index]) });
  if (rows.notes[index].includes(PAUSED_NOTE)) return [capitalize(PAUSED_NOTE), createElement("small", `${date} if resumed now`)];
  const text = lead < 0 ? createElement("span.overdue", `${formatDuration(-lead)} ago`) : `in ${formatDuration(lead)}`;
  return [text, createElement("small", date)];
}

function renderExpectedDate(rows, index, { columns, curve_times: curveTimes }) {
  const { expected, earliest, latest, exceeds_horizon: exceedsHorizon } = columns;
  const asOf = rows.as_of[index];
  const lastTime = (latest ?? expected)[index];
  const withTime = !rows.is_date_only && lastTime - asOf <= MAX_LEAD_WITH_TIME;
  const withYear = getYear(lastTime) !== getYear(asOf);
  const format = (times) => formatDate(times[index], { withTime, withYear });
  if (exceedsHorizon?.[index]) return [`after ${format(expected)}`, createElement("small", "later than the log can tell")];
  // A quantile that the survival curve does not reach is capped at the last grid time, so it is no upper bound.
  const isUnbounded = lastTime - asOf >= GRID_END_FRACTION * curveTimes.at(-1);
  const range = earliest && `${format(earliest)} ${isUnbounded ? "or later" : `to ${format(latest)}`}`;
  return [format(expected), createElement("small.range", range)];
}

function renderPrediction(index, { columns, unit }) {
  const value = columns.prediction[index];
  if (Array.isArray(value)) return value.join(" → ") || "(the end)";
  if (typeof value !== "number") return [value, columns.probability && createElement("small", `${formatPercent(columns.probability[index])} likely`)];
  const format = (number) => Number(number.toPrecision(3)).toLocaleString("en-US");
  const range = columns.lower && createElement("small", `${format(columns.lower[index])} to ${format(columns.upper[index])}`);
  return [`${format(value)} ${unit}`.trim(), range];
}

// A column has a URL `key`, a `title`, `getValue` for sorting (null if missing) and `render` for other values.
function buildModelColumns(rows, model, modelIndex) {
  const { columns } = model;
  const suffix = modelIndex ? `-${modelIndex + 1}` : "";
  const subtitle = modelIndex ? model.question : "";
  const isText = columns.prediction?.some((value) => value !== null && typeof value !== "number");
  const getPrediction = (index) => columns.prediction[index];
  return [
    columns.risk && {
      key: `risk${suffix}`, isDescending: true,
      ...(columns.deadline ? { title: "Risk of being late", subtitle } : { title: model.question, subtitle: "chance" }),
      getValue: (index) => columns.risk[index],
      render: (index) => (columns.deadline?.[index] ?? Infinity) < rows.as_of[index] ? createElement("span.overdue", "Late")
        : renderRisk(columns.risk[index], Boolean(columns.deadline)),
    },
    columns.deadline && !modelIndex && {
      key: "due", title: "Due", className: "time", getValue: (index) => columns.deadline[index],
      render: (index) => renderDeadline(rows, index, columns.deadline[index]),
    },
    columns.expected && {
      key: `expected${suffix}`, title: model.date_title, className: "time",
      subtitle: columns.earliest && "90% range",
      getValue: (index) => columns.expected[index], render: (index) => renderExpectedDate(rows, index, model),
    },
    !columns.risk && !columns.expected && {
      key: `prediction${suffix}`, title: model.question, className: "text", render: (index) => renderPrediction(index, model),
      getValue: isText ? createRankGetter((index) => getPrediction(index)?.toString(), rows.ids.length) : getPrediction,
    },
  ].filter(Boolean);
}

function buildColumns(rows) {
  const buildTextColumn = (key, title, getText) => (
    { key, title, className: "text", getValue: createRankGetter(getText, rows.ids.length), render: getText }
  );
  const buildDurationColumn = (key, title, values) => ({
    key, title, className: "time", isDescending: true, getValue: (index) => values[index],
    render: (index) => values[index] ? formatDuration(values[index]) : "0",
  });
  return [
    { ...buildTextColumn("id", capitalize(rows.noun), (index) => rows.ids[index]), className: "row-title" },
    ...rows.models.flatMap((model, modelIndex) => buildModelColumns(rows, model, modelIndex)),
    ...rows.attributes.map(({ name, labels, codes }) => buildTextColumn(`column.${name}`, name, (index) => labels[codes[index]])),
    buildTextColumn("activity", "Latest activity", (index) => rows.activities[index]),
    buildDurationColumn("idle", "Idle for", rows.idle_times),
    buildDurationColumn("age", "Open for", rows.ages),
  ];
}

const renderCell = (column, index) => column.getValue(index) === null ? "–" : column.render(index);
