// An axis is `{ low, high, ticks, label, isLog }`: its range, where to mark it, and how to spell a mark.

import { DAY, HOUR, humanBytes, humanCount, humanReal } from "./format.js";

function roundStep(span, count) {
  const rough = span / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.75) ?? 10);
}

function ticksBetween(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.min(Math.floor(high / step + 1e-9) - first + 1, 20) || 0;
  return Array.from({ length: count }, (_, i) => (first + i) * step);
}

export function rangeOf(values) {
  return [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
}

export function bytesAxis(values) {
  const [, most] = rangeOf(values);
  const unit = 1024 ** Math.floor(Math.log(Math.max(most, 1)) / Math.log(1024));
  const step = Math.max(1, unit * roundStep(Math.max(most, 1) / unit, 4));
  const high = step * Math.max(1, Math.ceil(most / step));
  const name = humanBytes(unit).split(" ")[1];
  const label = (bytes) => (bytes ? `${humanReal(bytes / unit)} ${name}` : "0");
  return { low: 0, high, ticks: ticksBetween(0, high, step), label };
}

export function realAxis(values) {
  let [least, most] = values.length ? rangeOf(values) : [0, 1];
  if (least === most) [least, most] = [least - (Math.abs(least) / 10 || 1), most + (Math.abs(most) / 10 || 1)];
  const step = roundStep(most / 2 - least / 2, 1.5); // Halved, as the span may be more than a number can hold.
  const low = [Math.floor(least / step) * step, least, -Number.MAX_VALUE].find(Number.isFinite);
  const high = [Math.ceil(most / step) * step, most, Number.MAX_VALUE].find(Number.isFinite);
  return { low, high, ticks: values.length ? ticksBetween(low, high, step) : [], label: (at) => humanReal(at, 7) };
}

// Zeros have no place on it, and are drawn at its lower end.
export function logAxis(values) {
  const [least, most] = rangeOf(values.filter((value) => value > 0));
  if (!(least < most)) return realAxis(values);
  const [low, high] = [least / (most / least) ** 0.03, Math.min(most * (most / least) ** 0.03, Number.MAX_VALUE)];
  const [first, last] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
  const powers = ticksBetween(first, last, Math.ceil((last - first) / 5));
  const isInside = (tick) => tick >= low && tick <= high;
  const ticksAt = (factors) => powers.flatMap((power) => factors.map((one) => one * 10 ** power)).filter(isInside);
  const choices = [ticksAt([1]), ticksAt([1, 3]), ticksAt([1, 2, 5])];
  const ticks = choices.find((choice) => choice.length >= 3) ?? realAxis([least, most]).ticks.filter(isInside);
  return { low: low || least, high, ticks, label: (at) => humanReal(at), isLog: true };
}

export function stepAxis(low, high, count) {
  const step = Math.max(1, roundStep(high - low, count));
  const isShort = high < 1e15 && step >= high / 20;
  const label = (at) => (isShort ? humanCount(at).replace(".0", "") : String(at));
  return { low, high, ticks: ticksBetween(low, high, step), label };
}

export function timeAxis(low, high, count) {
  const days = [1, 2, 4, 7, 14, 28, 42, 56, 91, 182].map((number) => number * DAY);
  const steps = [1, 5, 15, 60, 300, 900, 1800, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, ...days];
  const step = steps.find((one) => one >= (high - low) / count) ?? 365.25 * DAY * Math.ceil((high - low) / count / 3e7);
  const offset = new Date(high * 1000).getTimezoneOffset() * 60; // This puts ticks on the reader's local midnights.
  let parts = { day: "numeric", month: "short" };
  if (step < DAY) parts = { weekday: high - low > DAY / 2 ? "short" : undefined, hour: "2-digit", minute: "2-digit" };
  if (step < 60) parts = { timeStyle: "medium" };
  if (high - low > 300 * DAY) parts = { ...parts, year: "numeric" };
  const format = new Intl.DateTimeFormat("en-GB", parts);
  const ticks = ticksBetween(low - offset, high - offset, step).map((at) => at + offset);
  // Adding an hour keeps the date right for ticks on the other side of a daylight saving change.
  return { low, high, ticks, label: (at) => format.format((step < DAY ? at : at + HOUR) * 1000) };
}
