// Decodes a component's data, formats its values, and creates elements. Strings only become text nodes.
const DAY = 86_400;
const MISSING_LABEL = "(none)";
const DURATION_UNITS = [["day", DAY], ["hour", 3600], ["minute", 60], ["second", 1]];
// Timestamps are already in the log's local time, so formatting them as UTC ignores the reader's zone.
const dateFormat = new Intl.DateTimeFormat("en-US", {
  timeZone: "UTC", weekday: "short", day: "numeric", month: "short", year: "numeric",
});
const countFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const decimalFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
const collator = new Intl.Collator("en", { numeric: true });

async function decodePayload(element) {
  const bytes = Uint8Array.from(atob(element.dataset.payload), (character) => character.charCodeAt(0));
  delete element.dataset.payload;
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// `selector` is a tag name with optional classes, such as "td.numeric". Nullish and false children are omitted.
function createElement(selector, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = document.createElement(tagName);
  if (classNames.length) element.className = classNames.join(" ");
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const formatCount = (value) => countFormat.format(value);
const formatNumber = (value) => (Math.abs(value) >= 20 ? countFormat : decimalFormat).format(value);
const formatNoun = (count, noun) => `${formatCount(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
const capitalize = (text) => text[0].toUpperCase() + text.slice(1);
const normalizeForSearch = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function formatDuration(seconds) {
  const [unit, length] = DURATION_UNITS.find(([, length]) => seconds >= 1.5 * length || seconds === length)
    ?? DURATION_UNITS.at(-1);
  const amount = (seconds >= 10 * length ? countFormat : decimalFormat).format(seconds / length);
  return `${amount} ${unit}${amount === "1" ? "" : "s"}`;
}

function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  return fraction >= 0.995 && fraction < 1 ? ">99%" : `${Math.round(100 * fraction)}%`;
}

const getYear = (seconds) => new Date(1000 * seconds).getUTCFullYear();

function formatDate(seconds, { withTime = false, withYear = true, withWeekday = false } = {}) {
  const date = new Date(1000 * seconds);
  const parts = Object.fromEntries(dateFormat.formatToParts(date).map(({ type, value }) => [type, value]));
  const text = [withWeekday && parts.weekday, parts.day, parts.month, withYear && parts.year].filter(Boolean).join(" ");
  return withTime ? `${text}, ${date.toISOString().slice(-13, -8)}` : text;
}
