// The table of runs, to sort and search.

import { badge, card, el, emptyState, setChildren } from "./dom.js";
import { atLeast, commas, counted, dateOf, humanBytes, humanCount, signed, sumOf, timeOf } from "./format.js";
import { labelNames, runsUnder, zoomOf } from "./groups.js";
import { amendState, linkToRun, linkWith } from "./route.js";
import { dataTable, sortedRows } from "./table.js";

const STATUSES_BY_SEVERITY = ["complete", "metadata_only", "incomplete", "unreadable", "damaged"];
const NON_FINITE = "NaN/∞"; // Among the latest checkpoint's metrics.

function severityOf(run) {
  return Math.max(run.is_non_finite / 2, ...run.statuses.map((status) => STATUSES_BY_SEVERITY.indexOf(status)));
}

export function statusBadges(run) {
  const notable = run.statuses.filter((status) => status !== "complete").sort();
  return [
    (notable.length ? notable : ["complete"]).map((status) => badge(status)),
    run.is_non_finite && badge("warning", NON_FINITE),
  ];
}

export function parametersOf(run) {
  return atLeast(run.param_count ?? run.min_param_count, run.param_count === null, humanCount);
}

function runColumns({ runs, baseline }) {
  const number = (key, title, value, format, more) => {
    return { key, title, value, cell: (run) => format(value(run)), isNumber: true, isMinor: true, ...more };
  };
  const text = (key, title, value) => ({ key, title, value, cell: value, isText: true, isMinor: true });
  const change = (bytes) => bytes !== 0 && signed(bytes, humanBytes);
  const name = (run) => el("a", { href: linkToRun(run) }, run.title);
  const step = (run) => run.latest_step && BigInt(run.latest_step);
  return [
    { key: "name", title: "Run", isName: true, value: (run) => run.title, cell: name },
    ...labelNames(runs)
      .slice(0, 2)
      .map((label) => text(`label:${label}`, label, (run) => run.labels.get(label))),
    runs.some((run) => run.owner !== runs[0].owner) && text("owner", "Owner", (run) => run.owner),
    { key: "status", title: "Status", value: severityOf, cell: statusBadges },
    number("checkpoints", "Checkpoints", (run) => run.checkpoint_count, commas),
    number("step", "Latest step", step, commas),
    number("parameters", "Parameters", (run) => run.min_param_count, null, { cell: parametersOf }),
    number("size", "Size", (run) => run.file_bytes, humanBytes, { isMinor: false }),
    baseline && number("change", "Change", (run) => run.growth, change, { hint: `Since ${timeOf(baseline.at)}` }),
    number(
      "reclaimable",
      "Reclaimable",
      (run) => run.reclaimable,
      (bytes) => bytes > 0 && humanBytes(bytes),
    ),
    number("saved", "Last saved", (run) => run.last_saved_at, dateOf),
  ].filter(Boolean);
}

// Each word must be somewhere in the run's path, labels (as `name=value`), owner or statuses.
function searchRuns(runs, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return runs;
  return runs.filter((run) => {
    run.words ??= wordsOf(run);
    return words.every((word) => run.words.includes(word) || (word.includes("/") && isInPath(run, word)));
  });
}

function wordsOf(run) {
  const labels = [...run.labels].map((pair) => pair.join("="));
  return [run.title, run.owner, ...labels, ...run.statuses, run.is_non_finite ? NON_FINITE : ""]
    .join(" ")
    .toLowerCase();
}

function isInPath(run, word) {
  return `${run.run}/`.toLowerCase().includes(word);
}

export function runsCard(report) {
  const columns = runColumns(report);
  const search = el("input", {
    type: "search",
    id: "search",
    placeholder: "Search name, label, owner or status",
    "aria-label": "Search runs",
    "aria-keyshortcuts": "/",
    oninput: () => amendState({ q: search.value, at: "runs" }),
  });
  const tally = el("p", { class: "note", role: "status" });
  const body = el("div");

  function update(state) {
    const { q = "", sort = "-size" } = state;
    const { trail } = zoomOf(report.runs, state);
    const group = trail.length > 1 && trail.at(-1);
    const runs = searchRuns(group ? runsUnder(group) : report.runs, q);
    if (search.value !== q) search.value = q;
    const size = atLeast(
      sumOf(runs, "file_bytes"),
      runs.some((run) => run.file_bytes === null),
    );
    setChildren(
      tally,
      runs.length < report.totals.runs && `${commas(runs.length)} of `,
      `${counted(report.totals.runs, "run")}, ${size}`,
      group && [`, in ${group.name}. `, el("a", { href: linkWith({ in: null, at: "runs" }) }, "Show all")],
    );
    const onSort = (key) => amendState({ sort: key, at: "runs" });
    setChildren(
      body,
      runs.length
        ? dataTable("Runs", columns, sortedRows(runs, columns, sort), { sort, onSort })
        : emptyState("No run matches", "Try fewer words, or a label as name=value."),
    );
  }

  return { node: card("runs", "Runs", [tally, search], body), update };
}
