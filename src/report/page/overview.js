import { card, code, el, emptyState } from "./dom.js";
import { experimentsCard } from "./experiments.js";
import { findingsCard } from "./findings.js";
import { commas, sumOf } from "./format.js";
import { changesCard, hasHistory, historyCard } from "./growth.js";
import { headlines } from "./headlines.js";
import { reclaimCard } from "./reclaim.js";
import { rootsCard } from "./roots.js";
import { contentsCard } from "./space.js";
import { mapCard } from "./treemap.js";

function omissions(report) {
  const { experiments, folders, trees } = report.totals;
  const configs = Math.min(report.settings.count, report.documents.count);
  const cuts = [
    [report.experiments.length, experiments, "experiments in the table and the map"],
    [report.folders.length, folders, "directories of other files"],
    [report.checkpoints.count, experiments, "experiments with their checkpoints"],
    [Math.min(report.curves.count, report.layers.count), experiments, "experiments with their charts"],
    [report.with_documents ? configs : experiments, experiments, "experiments with their configs"],
    [report.trees.count, trees, "tensor trees"],
    [report.findings.length, sumOf(report.causes, "findings"), "findings"],
  ].filter(([kept, all]) => kept < all);
  if (!cuts.length) return null;
  return el(
    "p",
    { class: "notice", id: "omissions" },
    el("strong", {}, "Some detail is left out, to keep this file small. "),
    `It has ${cuts.map(([kept, all, what]) => `${commas(kept)} of ${commas(all)} ${what}`).join("; ")}. `,
    "Those with NaN weights come first, then the largest. Totals cover everything. For more, raise ",
    code("--max-size"),
    ".",
  );
}

function noExperimentsCard() {
  const advice = ["Point ", code("ckptdb index"), " at a directory that holds some."];
  return { node: card("experiments", "Experiments", null, emptyState("The index has no checkpoints", advice)) };
}

// The page is built once. Call `update` when the URL's fragment changes.
export function overviewPage(report) {
  const pair = (...cards) => el("div", { class: "pair" }, cards);
  const [findings, map, reclaim] = [findingsCard(report), mapCard(report), reclaimCard(report)];
  const experiments = report.totals.experiments ? experimentsCard(report) : noExperimentsCard();
  // Until there is a history to draw, the contents fill its place beside the findings.
  const contents = contentsCard(report);
  const isOld = report.change !== null || hasHistory(report);
  const beside = isOld ? [historyCard(report), changesCard(report)] : [contents, historyCard(report)];
  const node = el(
    "div",
    { class: "page" },
    headlines(report),
    omissions(report),
    pair(findings.node, el("div", { class: "stack" }, beside)),
    map.node,
    experiments.node,
    isOld ? pair(contents, reclaim.node) : reclaim.node,
    rootsCard(report),
  );
  function update(state) {
    for (const part of [findings, map, experiments, reclaim]) part.update?.(state);
  }
  return { node, update };
}
