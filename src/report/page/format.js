// Numbers and times as people read them. Sizes and counts are spelled as the commands spell them.

export const UNKNOWN = "–";
export const HOUR = 3600;
export const DAY = 24 * HOUR;

const COMMAS = new Intl.NumberFormat("en-US");
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const DATE_TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

function scaled(number, base, units) {
  let value = number / base;
  let unit = 0;
  for (; Math.abs(value) >= base - 0.05 && unit + 1 < units.length; unit++) value /= base;
  // The commands round a tie to the even digit, and toFixed rounds it up. They differ only for a quarter.
  return `${(value % 1 === 0.25 ? value - 0.05 : value).toFixed(1)} ${units[unit]}`;
}

export function humanBytes(bytes) {
  if (bytes === null) return UNKNOWN;
  return Math.abs(bytes) < 1024 ? `${bytes} B` : scaled(bytes, 1024, ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

export function humanCount(count) {
  if (count === null) return UNKNOWN;
  return Math.abs(count) < 1000 ? `${count}` : scaled(count, 1000, ["K", "M", "B", "T"]);
}

// A sum that leaves out `unknown` things is a lower bound.
export function atLeast(sum, unknown, format = humanBytes) {
  if (!unknown) return format(sum);
  return sum ? `≥ ${format(sum)}` : UNKNOWN;
}

// Spells a size as `du` does: with ≥ if some of its storage could not be read.
export function sizeOf({ bytes, is_lower_bound }) {
  return `${is_lower_bound ? "≥ " : ""}${humanBytes(bytes)}`;
}

export function parametersOf({ param_count, min_param_count }) {
  return atLeast(param_count ?? min_param_count, param_count === null, humanCount);
}

// Takes a step as text too.
export function commas(number) {
  return number === null ? UNKNOWN : COMMAS.format(BigInt(number));
}

export function counted(count, noun) {
  return `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function signed(number, format) {
  return `${number < 0 ? "−" : "+"}${format(Math.abs(number))}`;
}

export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share >= 99.5 && share < 100) return ">99%";
  return share > 0 && share < 1 ? "<1%" : `${Math.round(share)}%`;
}

export function humanReal(value, digits = 4) {
  if (typeof value === "string") return { nan: "NaN", inf: "+∞", "-inf": "−∞" }[value];
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e6)) return value.toExponential(digits - 1).replace(/\.?0*e/, "e");
  return String(Number(value.toPrecision(digits)));
}

export function duration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds < 10) return `${Number(seconds.toFixed(2))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 2 * HOUR) return `${Math.round(seconds / 60)} min`;
  return seconds < 2 * DAY ? `${Math.round(seconds / HOUR)} h` : `${Math.round(seconds / DAY)} days`;
}

export function ago(at) {
  const seconds = Date.now() / 1000 - at;
  if (seconds < -HOUR) return "In the future";
  return seconds < 120 ? "Just now" : `${duration(seconds)} ago`;
}

function formatTime(format, at) {
  const date = new Date(at * 1000);
  return at === null || Number.isNaN(date.getTime()) ? UNKNOWN : format.format(date);
}

export function dateOf(at) {
  return formatTime(DATE, at);
}

export function timeOf(at) {
  return formatTime(DATE_TIME, at);
}

export const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

export function sumOf(rows, name) {
  return rows.reduce((sum, row) => sum + (row[name] ?? 0), 0);
}
