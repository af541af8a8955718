import { card, code, el, emptyState } from "./dom.js";
import { commas, sumOf } from "./format.js";
import { headlines } from "./headlines.js";
import { problemsCard, rootsCard } from "./health.js";
import { runsCard } from "./runs.js";
import { contentsCard, historyCard, reclaimCard } from "./space.js";
import { mapCard } from "./treemap.js";

function omissions(report) {
  const { runs } = report.totals;
  const cuts = [
    [report.runs.length, runs, "runs in the table and the map"],
    [report.checkpoints.count, runs, "runs with their checkpoints"],
    [report.metrics.count, runs, "runs with their metrics"],
    [report.with_documents ? report.documents.count : runs, runs, "runs with their configs"],
    [report.trees.count, report.tree_count, "tensor trees"],
    [report.problems.length, sumOf(report.causes, "problems"), "problems"],
  ].filter(([kept, all]) => kept < all);
  if (!cuts.length) return null;
  return el(
    "p",
    { class: "notice", id: "omissions" },
    el("strong", {}, "Some detail is left out, to keep this file small. "),
    `It has ${cuts.map(([kept, all, what]) => `${commas(kept)} of ${commas(all)} ${what}`).join("; ")}. `,
    "The largest runs come first, and totals cover everything. For more, raise ",
    code("--max-size"),
    ".",
  );
}

// The page is built once. Call `update` when the URL's fragment changes.
export function overviewPage(report) {
  const problems = problemsCard(report);
  if (!report.totals.runs) {
    const advice = ["Point ", code("ckptdb index"), " at a directory that holds Orbax or Flax checkpoints."];
    const nothing = card("runs", "Runs", null, emptyState("The index has no checkpoints", advice));
    const node = el("div", { class: "page" }, headlines(report), nothing, problems.node, rootsCard(report));
    return { node, update: problems.update };
  }
  const [map, runs] = [mapCard(report), runsCard(report)];
  const node = el(
    "div",
    { class: "page" },
    headlines(report),
    omissions(report),
    el("div", { class: "pair" }, historyCard(report), contentsCard(report)),
    map.node,
    el("div", { class: "pair" }, problems.node, reclaimCard(report)),
    runs.node,
    rootsCard(report),
  );
  function update(state) {
    for (const part of [map, problems, runs]) part.update(state);
  }
  return { node, update };
}
