// How the checkpoints' space changed: over all scans, and by experiment, label and root since the baseline.

import { bytesAxis, timeAxis } from "./axes.js";
import { badge, breakable, buttonGroup, card, code, el, emptyState, hue, note, setChildren } from "./dom.js";
import { commas, counted, dateOf, humanBytes, signed, timeOf } from "./format.js";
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

export function historyCard({ moments, moment_count, baseline }) {
  const title = "Checkpoints over time";
  if (!baseline || moments.length < 2) {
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

function changeItem({ name, bytes, is_gone, rest }, by, report) {
  const experiment = by === "experiment" && report.experimentByPath.get(name);
  let text = rest ? `${commas(rest)} others` : (name ?? `(no ${by.replace("label:", "")})`);
  if (name && !by.startsWith("label:")) text = report.titleOf(name);
  const title = experiment ? el("a", { href: linkToExperiment(experiment) }, breakable(text)) : breakable(text);
  return el(
    "li",
    {},
    el("span", { class: "name" }, title, is_gone && [" ", badge("warning", "gone")]),
    el("span", { class: "number" }, signed(bytes, humanBytes)),
  );
}

export function changesCard(report) {
  const changes = report.changes.filter(({ by, rows }) => rows.length && (by !== "root" || report.totals.roots > 1));
  if (!report.baseline || !changes.length) return null;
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
  return card("changes", `Since ${dateOf(report.baseline.at)}`, switcher, body);
}
