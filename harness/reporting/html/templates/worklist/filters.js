// The search box and the filters of a worklist. Their state is a set of URL parameters.
// A column with more distinct values than this is filtered by a substring instead of a selection.
const MAX_OPTION_COUNT = 1000;
// By URL value: the label, and the range of the time until the deadline in seconds.
const DUE_RANGES = new Map([
  ["day", ["Within 24 hours", 0, DAY]],
  ["week", ["Within 7 days", 0, 7 * DAY]],
  ["after-2-days", ["In more than 2 days", 2 * DAY, Infinity]],
  ["after-week", ["In more than 7 days", 7 * DAY, Infinity]],
]);

// A filter has a URL `key`, a `title`, a `control`, and `createPredicate(value)`, which returns a test of an index.
function createColumnFilter(key, column) {
  const labels = [...column.labels, MISSING_LABEL];
  const hasOptions = column.labels.length <= MAX_OPTION_COUNT;
  const control = createElement(hasOptions ? "select" : "input");
  if (hasOptions) {
    const options = [...column.labels.toSorted(collator.compare), ...(column.codes.includes(-1) ? [MISSING_LABEL] : [])];
    control.append(new Option("All", ""), ...options.map((label) => new Option(label, label)));
  } else {
    Object.assign(control, { type: "search", placeholder: "Contains…" });
  }
  function createPredicate(value) {
    const matches = labels.map((label) => hasOptions ? label === value : normalizeForSearch(label).includes(normalizeForSearch(value)));
    return (index) => matches.at(column.codes[index]);
  }
  return { key, title: column.name, control, createPredicate };
}

function createSearchFilter(rows) {
  const control = Object.assign(createElement("input"), { type: "search", placeholder: "Id or any text" });
  let texts;
  function createPredicate(value) {
    texts ??= rows.ids.map((id, index) => normalizeForSearch([
      id, rows.activities[index], rows.notes[index], ...rows.attributes.map(({ labels, codes }) => labels[codes[index]]),
      ...rows.models.filter(({ columns }) => !columns.risk && !columns.lower).map(({ columns }) => columns.prediction[index]),
    ].join(" ")));
    const words = normalizeForSearch(value).split(/\s+/);
    return (index) => words.every((word) => texts[index].includes(word));
  }
  return { key: "search", title: "Search", control, createPredicate };
}

function createDueFilter(rows, deadlines) {
  const options = [...DUE_RANGES].map(([value, [label]]) => new Option(label, value));
  function createPredicate(value) {
    const [, minLead, maxLead] = DUE_RANGES.get(value) ?? [];
    return (index) => {
      const lead = (deadlines[index] ?? NaN) - rows.as_of[index];
      return lead >= minLead && lead <= maxLead;
    };
  }
  return { key: "due", title: "Due", control: createElement("select", new Option("Any time", ""), options), createPredicate };
}

function buildFilters(rows) {
  const deadlines = rows.models[0].columns.deadline;
  return [
    createSearchFilter(rows),
    ...rows.attributes.map((column) => createColumnFilter(`column.${column.name}`, column)),
    createColumnFilter("activity", encodeTextColumn("Latest activity", rows.activities)),
    ...(deadlines ? [createDueFilter(rows, deadlines)] : []),
  ];
}

// A team's link must show no case, and not all cases, on a day when that team has none.
function setFilterValue({ control }, value) {
  if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value, value));
  control.value = value;
}
