// The figures at the top of the overview.

import { el } from "./dom.js";
import { ago, atLeast, commas, counted, duration, HOUR, humanBytes, signed, sumOf, timeOf } from "./format.js";
import { linkWith } from "./route.js";

const STALE_SECONDS = 26 * HOUR;

export function headline({ id, title, value, lines, tone, section }) {
  return el(
    section ? "a" : "div",
    { class: "headline", id, "data-tone": tone, href: section && linkWith({ at: section }), "data-at": section },
    el("span", { class: "title" }, title),
    el("strong", {}, value),
    lines.filter(Boolean).map((line) => el("span", { class: "detail" }, line)),
  );
}

export function isStale(root) {
  return root.succeeded_at === null || Date.now() / 1000 - root.succeeded_at > STALE_SECONDS;
}

// Counts only growth, and not what a newly indexed root already had.
function changeOf({ moments, baseline }, name, format) {
  if (!baseline) return null;
  const now = moments.at(-1);
  const change = now[name] - now[`found_${name}`] - (baseline[name] - baseline[`found_${name}`]);
  return `${change ? signed(change, format) : "No change"} in ${duration(Math.max(1, now.at - baseline.at))}`;
}

function spaceHeadline(report) {
  const { statuses, totals } = report;
  const hasOther = totals.other_bytes > 0 || totals.other_unknown > 0;
  return headline({
    id: "total-space",
    title: "Space",
    value: atLeast(sumOf(statuses, "bytes"), sumOf(statuses, "unknown")),
    lines: [
      changeOf(report, "bytes", humanBytes) ?? "No earlier scan to compare",
      hasOther && `${atLeast(totals.other_bytes, totals.other_unknown)} more in other files`,
    ],
    section: "space",
  });
}

function countOf(report, status) {
  return report.statuses.find((row) => row.status === status)?.checkpoints ?? 0;
}

function checkpointsHeadline(report) {
  return headline({
    id: "total-checkpoints",
    title: "Checkpoints",
    value: commas(sumOf(report.statuses, "checkpoints")),
    lines: [
      changeOf(report, "checkpoints", commas),
      `${commas(countOf(report, "complete"))} complete, in ${counted(report.totals.runs, "run")}`,
    ],
    section: "runs",
  });
}

function brokenHeadline(report) {
  const list = (...statuses) =>
    statuses
      .filter((status) => countOf(report, status) > 0)
      .map((status) => `${commas(countOf(report, status))} ${status.replace("_", " ")}`)
      .join(", ");
  const broken = countOf(report, "damaged") + countOf(report, "unreadable");
  const errors = sumOf(
    report.causes.filter((cause) => cause.severity === "error"),
    "problems",
  );
  const [incomplete, metadataOnly] = [countOf(report, "incomplete"), countOf(report, "metadata_only")];
  let tone = errors ? "warning" : "good";
  if (broken) tone = "bad";
  return headline({
    id: "total-broken",
    title: "Broken",
    value: commas(broken),
    lines: [
      list("damaged", "unreadable") || (errors ? `But ${counted(errors, "error")}` : "None found"),
      incomplete && metadataOnly
        ? `${commas(incomplete + metadataOnly)} incomplete or metadata only`
        : list("incomplete", "metadata_only"),
    ],
    tone,
    section: "problems",
  });
}

function reclaimHeadline({ reclaim }) {
  const [chosen, ...others] = reclaim;
  const most = others.at(-1);
  return headline({
    id: "total-reclaimable",
    title: "Reclaimable",
    value: humanBytes(chosen.bytes),
    lines: [
      counted(chosen.checkpoints, chosen.rules ? "checkpoint" : "abandoned save"),
      chosen.rules || (most?.bytes > chosen.bytes && `${humanBytes(most.bytes)} with ${most.rules}`),
    ],
    section: "reclaim",
  });
}

// The index is only as fresh as the root with the oldest full scan, which comes first.
function freshnessHeadline({ roots, totals }) {
  const at = roots[0]?.succeeded_at ?? null;
  const failing = roots.filter((root) => root.status !== "ok").length;
  let summary = totals.roots > 1 ? `Oldest of ${counted(totals.roots, "root")}` : counted(totals.roots, "root");
  if (failing) summary = `Last scan was incomplete in ${counted(failing, "root")}`;
  return headline({
    id: "freshness",
    title: "Last full scan",
    value: at === null ? "Never" : ago(at),
    lines: [at !== null && timeOf(at), summary],
    tone: at === null || failing || isStale(roots[0]) ? "warning" : null,
    section: "roots",
  });
}

export function headlines(report) {
  const all = [spaceHeadline, checkpointsHeadline, brokenHeadline, reclaimHeadline, freshnessHeadline];
  return el(
    "section",
    { class: "headlines", "aria-label": "Summary" },
    all.map((make) => make(report)),
  );
}
