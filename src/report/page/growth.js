// How the checkpoints' space changed: over all scans, and by experiment, label and root over the last day.

import { bytesAxis, timeAxis } from "./axes.js";
import { badge, breakable, buttonGroup, card, code, el, emptyState, hue, note, setChildren } from "./dom.js";
import { commas, counted, dateOf, HOUR, humanBytes, signed, timeOf } from "./format.js";
import { hasOnePeriod } from "./headlines.js";
import { lineChart } from "./line_chart.js";
import { linkToExperiment } from "./route.js";
import { pagedList } from "./table.js";

function describeMoment({ moment, before }) {
  const found = before ? moment.found_bytes - before.found_bytes : 0;
  const change = before ? moment.bytes - before.bytes - found : 0;
  return [
    el("strong", {}, humanBytes(moment.bytes), change !== 0 && ` (${signed(change, humanBytes)})`),
    found > 0 && el("span", {}, `${humanBytes(found)} newly indexed`),
    el("span", {}, counted(moment.checkpoints, "checkpoint")),
    el("span", {}, timeOf(moment.at)),
  ];
}

// The first scans of several roots, one after another, are no history.
export function hasHistory({ moments, change }) {
  return moments.length > 1 && (change !== null || moments.at(-1).at - moments[0].at > HOUR);
}

export function historyCard(report) {
  const { moments, moment_count } = report;
  const title = "Checkpoints over time";
  if (!hasHistory(report)) {
    const advice = ["Each ", code("ckptdb index"), " adds a point here. Run it daily to see the trend."];
    return card("history", title, null, emptyState("No history yet", advice));
  }
  const points = moments.map((moment, i) => ({ x: moment.at, y: moment.bytes, moment, before: moments[i - 1] }));
  const thinned = moments.length < moment_count ? `${commas(moments.length)} of ` : "";
  const lines = [{ points, colour: hue(0), isArea: true }];
  return card(
    "history",
    title,
    note(`${thinned}${counted(moment_count, "scan")} since ${dateOf(moments[0].at)}`),
    lineChart({ label: title, lines, xAxisFor: timeAxis, yAxisFor: bytesAxis, describe: describeMoment }),
  );
}

function changeItem({ name, bytes, since, is_gone, is_other, rest }, by, report) {
  const experiment = by === "experiment" && report.experimentByPath.get(name);
  let text = rest ? `${commas(rest)} others` : (name ?? `(no ${by.replace("label:", "")})`);
  if (is_other) text = "Other files";
  if (name && !by.startsWith("label:")) text = report.titleOf(name);
  const title = experiment ? el("a", { href: linkToExperiment(experiment) }, breakable(text)) : breakable(text);
  const period = since && !hasOnePeriod(report.change) && el("span", { class: "faint" }, ` since ${dateOf(since)}`);
  return el(
    "li",
    {},
    el("span", { class: "name" }, title, is_gone && [" ", badge("warning", "gone")], period),
    el("span", { class: "number" }, signed(bytes, humanBytes)),
  );
}

export function changesCard(report) {
  const isShown = ({ by, rows }) => rows.length && (by !== "root" || report.totals.roots > 1);
  const changes = report.change?.lists.filter(isShown);
  if (!changes?.length) return null;
  const body = el("div");
  const titles = { experiment: "Experiment", root: "Root" };
  const choices = changes.map((change) => [change, titles[change.by] ?? change.by.slice("label:".length)]);
  const switcher = buttonGroup("Group by", choices, ({ by, rows }) => {
    const list = el("ul", { class: "changes" });
    setChildren(
      body,
      list,
      pagedList(rows, 3, list, (row) => changeItem(row, by, report)),
    );
  });
  return card("changes", `Since ${dateOf(report.change.since)}`, switcher, body);
}
