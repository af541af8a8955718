// The state of each root.

import { badge, breakable, card, emptyState, note } from "./dom.js";
import { commas, counted, duration, HOUR, humanBytes, sizeOf, timeOf } from "./format.js";
import { dataTable, numberColumn } from "./table.js";

const STALE_SECONDS = 26 * HOUR;

export function isStale(succeededAt) {
  return succeededAt === null || Date.now() / 1000 - succeededAt > STALE_SECONDS;
}

export function timeUntilFull(days) {
  if (days < 1) return "Full within a day";
  return days > 365 ? "Full in over a year" : `Full in ${counted(Math.round(days), "day")}`;
}

export function rootsCard({ roots, totals }) {
  const outcome = (root) => [
    badge(root.state),
    root.succeeded_at !== null && isStale(root.succeeded_at) && badge("stale"),
  ];
  const fact = (title, cell) => numberColumn(title, cell, { isFact: true });
  const columns = [
    { title: "Root", isName: true, cell: (root) => breakable(root.root) },
    { title: "State", cell: outcome },
    fact("Size", sizeOf),
    fact("In other files", (root) => humanBytes(root.other_bytes)),
    fact("Free", (root) => humanBytes(root.free_bytes)),
    roots.some((root) => root.days_until_full !== null) &&
      fact("Forecast", (root) => root.days_until_full !== null && timeUntilFull(root.days_until_full)),
    fact("Checkpoints", (root) => commas(root.checkpoints)),
    fact("Last scan", (root) => timeOf(root.started_at)),
    fact("Took", (root) => duration(root.seconds)),
    fact("Last full scan", (root) => (root.succeeded_at === null ? "Never" : timeOf(root.succeeded_at))),
  ].filter(Boolean);
  const cut =
    roots.length < totals.roots && note(`${roots.length} of ${commas(totals.roots)}, the least healthy first`);
  return card("roots", "Roots", cut, roots.length ? dataTable("Roots", columns, roots) : emptyState("No roots"));
}
