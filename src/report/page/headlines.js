// The figures at the top of the overview.

import { el, withWholeFlags } from "./dom.js";
import { ago, commas, counted, duration, HOUR, humanBytes, percent, signed, sizeOf, sumOf, timeOf } from "./format.js";
import { isStale, timeUntilFull } from "./roots.js";
import { linkToSection } from "./route.js";

export function headline({ id, title, value, lines, tone, section }) {
  return el(
    section ? "a" : "div",
    { class: "headline", id, "data-tone": tone, href: section && linkToSection(section), "data-at": section },
    el("span", { class: "title" }, title),
    el("strong", {}, value),
    lines.filter(Boolean).map((line) => el("span", { class: "detail" }, line)),
  );
}

export function headlineRow(...figures) {
  return el("section", { class: "headlines", "aria-label": "Summary" }, figures);
}

// Roots that are scanned at different rates have changed over different periods.
export function hasOnePeriod({ shortest_seconds, longest_seconds }) {
  return longest_seconds <= 1.5 * shortest_seconds || longest_seconds < HOUR;
}

function changeText(change, amount, format) {
  const ends = hasOnePeriod(change) ? [change.longest_seconds] : [change.shortest_seconds, change.longest_seconds];
  const period = ends.map((seconds) => duration(Math.max(1, seconds))).join(" to ");
  return `${amount ? signed(amount, format) : "No change"} in ${period}`;
}

function errorsHeadline({ causes, shares, totals }) {
  const findingsOf = (severity) =>
    sumOf(
      causes.filter((cause) => cause.severity === severity),
      "findings",
    );
  const [errors, warnings] = [findingsOf("error"), findingsOf("warning")];
  const broken = shares.status
    .filter(({ name }) => name === "damaged" || name === "unreadable")
    .map(({ name, checkpoints }) => `${commas(checkpoints)} ${name}`);
  let tone = warnings ? "warning" : "good";
  if (errors) tone = "bad";
  return headline({
    id: "total-errors",
    title: "Errors",
    value: commas(errors),
    lines: [
      [...broken, ...(warnings || !broken.length ? [counted(warnings, "warning")] : [])].join(", "),
      totals.scrubbable > 0 && `${percent(totals.scrubbed, totals.scrubbable)} of checkpoints scrubbed`,
    ],
    tone,
    section: "findings",
  });
}

function spaceHeadline({ space, change }) {
  const isPartial = change && !change.has_other_files && space.other_bytes > 0;
  return headline({
    id: "total-space",
    title: "Space",
    value: sizeOf(space),
    lines: [
      change
        ? `${changeText(change, change.bytes, humanBytes)}${isPartial ? ", in checkpoints" : ""}`
        : "No earlier scan to compare",
      space.other_bytes > 0 && `${humanBytes(space.other_bytes)} of it in other files`,
    ],
    section: "map",
  });
}

function checkpointsHeadline(report) {
  return headline({
    id: "total-checkpoints",
    title: "Checkpoints",
    value: commas(report.space.checkpoints),
    lines: [
      report.change && changeText(report.change, report.change.checkpoints, commas),
      `${commas(report.totals.good)} good, in ${counted(report.totals.experiments, "experiment")}`,
    ],
    section: "experiments",
  });
}

function reclaimHeadline({ reclaim }) {
  const [chosen, ...others] = reclaim;
  const larger = others.filter((other) => other.bytes > chosen.bytes);
  const most = larger.findLast((other) => !other.rules.includes("--all-formats")) ?? larger[0];
  return headline({
    id: "total-reclaimable",
    title: "Reclaimable",
    value: humanBytes(chosen.bytes),
    lines: [
      counted(chosen.checkpoints, chosen.rules ? "checkpoint" : "abandoned save") +
        (chosen.optimizers ? `, ${counted(chosen.optimizers, "optimizer state")}` : ""),
      chosen.rules
        ? withWholeFlags(chosen.rules)
        : most && withWholeFlags(`${humanBytes(most.bytes)} with ${most.rules}`),
    ],
    section: "reclaim",
  });
}

// Of several roots, it shows the one that will be full first, or else the fullest.
function freeHeadline({ fullest: [root], totals, titleOf }) {
  if (!root) return null;
  const days = root.days_until_full;
  return headline({
    id: "total-free",
    title: "Free",
    value: humanBytes(root.free_bytes),
    lines: [
      `${percent(root.free_bytes, root.capacity_bytes)} of ${totals.roots > 1 ? titleOf(root.root) : humanBytes(root.capacity_bytes)}`,
      days !== null && timeUntilFull(days),
      totals.trash_bytes > 0 && `${humanBytes(totals.trash_bytes)} in the trash`,
    ],
    tone: days !== null && days < 14 ? "bad" : null,
    section: "roots",
  });
}

// The index is only as fresh as the root with the oldest full scan.
function freshnessHeadline({ totals }) {
  const { roots, failing_roots, succeeded_at } = totals;
  let summary = roots > 1 ? `Oldest of ${counted(roots, "root")}` : counted(roots, "root");
  if (failing_roots) summary = `${counted(failing_roots, "root")} not read in full`;
  return headline({
    id: "freshness",
    title: "Last full scan",
    value: succeeded_at === null ? "Never" : ago(succeeded_at),
    lines: [succeeded_at !== null && timeOf(succeeded_at), summary],
    tone: failing_roots || isStale(succeeded_at) ? "warning" : null,
    section: "roots",
  });
}

export function headlines(report) {
  const all = [errorsHeadline, spaceHeadline, freeHeadline, checkpointsHeadline, reclaimHeadline, freshnessHeadline];
  return headlineRow(all.map((make) => make(report)));
}
