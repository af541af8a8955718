// The cards on space: over time, by role and dtype, and what could be reclaimed.

import { bytesAxis, rangeOf, timeAxis } from "./axes.js";
import { card, code, el, emptyState, hue, note } from "./dom.js";
import { atLeast, commas, counted, dateOf, humanBytes, percent, signed, sumOf, timeOf } from "./format.js";
import { lineChart } from "./line_chart.js";
import { dataTable } from "./table.js";

const MOST_BARS = 7;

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
  if (!baseline || moments.length < 2) {
    const advice = ["Each ", code("ckptdb index"), " adds a point here. Run it daily to see the trend."];
    return card("space", "Space over time", null, emptyState("No history yet", advice));
  }
  const points = moments.map((moment, i) => ({ x: moment.at, y: moment.bytes, moment, before: moments[i - 1] }));
  const [, most] = rangeOf(points.map((point) => point.y));
  const thinned = moments.length < moment_count ? `${commas(moments.length)} of ` : "";
  return card(
    "space",
    "Space over time",
    note(`${thinned}${counted(moment_count, "scan")} since ${dateOf(moments[0].at)}`),
    lineChart({
      label: "Space over time",
      lines: [{ points }],
      axesFor: (width) => [timeAxis(points[0].x, points.at(-1).x, width / 90), bytesAxis(most)],
      describe: describeMoment,
      isArea: true,
    }),
  );
}

function shareBars(id, title, rows, colour) {
  const total = sumOf(rows, "bytes");
  const shown = rows.filter((row) => row.name !== null);
  if (shown.length > MOST_BARS) {
    const rest = shown.splice(MOST_BARS - 1);
    const hint = rest.map((row) => `${row.name}: ${atLeast(row.bytes, row.unknown)}`).join("\n");
    shown.push({ name: `${rest.length} others`, hint, bytes: sumOf(rest, "bytes"), unknown: sumOf(rest, "unknown") });
  }
  const bar = (row) =>
    el(
      "li",
      { title: "stored_bytes" in row ? `As stored: ${atLeast(row.stored_bytes, row.stored_unknown)}` : row.hint },
      el("span", { class: "name" }, row.name),
      el("span", { class: "track" }, el("i", { style: `width:${(100 * row.bytes) / total}%;color:${colour}` })),
      el("span", { class: "number" }, atLeast(row.bytes, row.unknown)),
      el("span", { class: "number faint" }, percent(row.bytes, total)),
    );
  return [el("h3", {}, title), el("ul", { class: "bars", id }, shown.map(bar))];
}

export function contentsCard({ roles, dtypes }) {
  if (sumOf(roles, "bytes") + sumOf(dtypes, "bytes") === 0) {
    const cause = roles.length
      ? "Metadata alone does not give them. Index whole checkpoints."
      : "No tensors were found.";
    return card("contents", "What it holds", null, emptyState("Tensor sizes are unknown", cause));
  }
  return card(
    "contents",
    "What it holds",
    note(sumOf(dtypes, "unknown") ? "Tensors of known size, uncompressed" : "Tensors, uncompressed"),
    shareBars("roles", "By role", roles, hue(0)),
    shareBars("dtypes", "By dtype", dtypes, hue(1)),
  );
}

export function reclaimCard({ reclaim, statuses }) {
  const total = sumOf(statuses, "bytes");
  const columns = [
    { title: "To list them", isName: true, cell: (row) => code(`ckptdb reclaim ${row.rules}`.trim()) },
    { title: "Count", isNumber: true, cell: (row) => commas(row.checkpoints) },
    { title: "Size", isNumber: true, cell: (row) => humanBytes(row.bytes) },
    { title: "Share", isNumber: true, isMinor: true, cell: (row) => percent(row.bytes, total) },
  ];
  return card(
    "reclaim",
    "What could be reclaimed",
    null,
    dataTable("Ways to reclaim space", columns, reclaim),
    note(
      "With no rule, only abandoned saves count. By default, nothing from the last 24 hours does. These figures come ",
      "from the index: they assume that storage is as it was scanned, and that no file is hard-linked elsewhere. ",
      "The command checks both, and may list less.",
    ),
  );
}
