// One experiment: its findings, curves, checkpoints, model and configs.

import { checkpointsCard, modelCard, seriesCard } from "./checkpoints.js";
import { configsCard } from "./configs.js";
import { rowsOf } from "./data.js";
import { badge, breakable, card, code, el, emptyState, hue, leftOut, note } from "./dom.js";
import { healthBadges } from "./experiments.js";
import { findingList } from "./findings.js";
import { ago, commas, humanBytes, naturalOrder, parametersOf, signed, sizeOf, timeOf, UNKNOWN } from "./format.js";
import { headline, headlineRow } from "./headlines.js";
import { heatMapCard } from "./heat_map.js";
import { metricsCard } from "./metrics.js";
import { lastPart, nearestAbove } from "./paths.js";

export function pageHeader(backLink, title, ...children) {
  const back = el("a", { href: backLink, class: "back" }, "← All experiments");
  return el("header", {}, back, el("h2", { tabindex: -1 }, breakable(title)), children);
}

function lastGoodHeadline({ last_good, last_good_step, latest_step, errors }) {
  const title = "Last good step";
  const isBehind = latest_step !== null && latest_step !== last_good_step;
  const lines = [
    last_good && last_good_step === null && lastPart(last_good),
    isBehind && `The latest is ${commas(latest_step)}`,
  ];
  const tone = (last_good === null || isBehind) && errors > 0 && "bad";
  return headline({ id: "last-good", title, value: last_good === null ? "None" : commas(last_good_step), lines, tone });
}

function experimentHeadlines(experiment, models, { baseline }) {
  const { growth, other_bytes, last_saved_at: saved, reclaimable, param_count } = experiment;
  const change = baseline && growth !== 0 && `${signed(growth, humanBytes)} since ${timeOf(baseline.at)}`;
  const other = other_bytes > 0 && `${humanBytes(other_bytes)} of it in other files`;
  const spare = reclaimable > 0 && `${humanBytes(reclaimable)} reclaimable`;
  const counted =
    models.length > 1 ? `In ${models[0].series || "(steps)"}` : param_count >= 1000 && commas(param_count);
  return headlineRow(
    lastGoodHeadline(experiment),
    headline({ title: "Space", value: sizeOf(experiment), lines: [change, other] }),
    headline({ title: "Checkpoints", value: commas(experiment.checkpoint_count), lines: [spare] }),
    headline({ id: "parameters", title: "Parameters", value: parametersOf(experiment), lines: [counted] }),
    headline({ title: "Last saved", value: saved === null ? UNKNOWN : ago(saved), lines: [saved && timeOf(saved)] }),
  );
}

function experimentFindingsCard({ path, findings, errors, warnings }) {
  if (!findings.length && !errors && !warnings) return null;
  const cut = findings.length < errors + warnings && note("Some are left out");
  const body = findings.length ? findingList(findings, path, 5) : leftOut("check", path);
  return card("experiment-findings", "Findings", cut, body);
}

// Each series has one colour on the whole page. The logs, whose series is null, come first.
function seriesColours(models, curves) {
  const names = new Set([...models, ...curves].map((row) => row.series));
  const order = [...names].sort((a, b) => (b === null) - (a === null) || naturalOrder(a, b));
  return (series) => hue(order.indexOf(series));
}

export async function experimentPage(report, state, backLink) {
  const experiment = nearestAbove(report.experimentByPath, state.run);
  if (!experiment) {
    const why = [code(state.run), " may be deleted, or left out for its size."];
    return el(
      "div",
      { class: "page" },
      pageHeader(backLink, "Not found"),
      emptyState("This report has no such experiment", why),
    );
  }
  const { path, number, owner, framework, state: job } = experiment;
  const lists = [report.checkpoints, report.curves, report.layers, report.settings, report.documents];
  const [detail, curves, layers, settings, documents] = await Promise.all(lists.map((list) => list.at(number)));
  const [checkpoints, models, items] = ["checkpoints", "models", "items"].map((name) =>
    detail ? rowsOf(detail[name]) : [],
  );
  const colourOf = seriesColours(models, curves?.curves ?? []);
  const own = Object.entries({ owner, framework, state: job });
  const facts = [...experiment.labels, ...own].filter(([, value]) => value);
  const tags = facts.map(([name, value]) => badge("label", `${name}: ${value}`));
  return el(
    "div",
    { class: "page", id: "experiment" },
    pageHeader(backLink, experiment.title, note(code(path), healthBadges(experiment), tags)),
    experimentHeadlines(experiment, models, report),
    experimentFindingsCard(experiment),
    seriesCard(models, colourOf),
    curves ? metricsCard(curves, checkpoints, colourOf) : card("metrics", "Metrics", null, leftOut("ls", path)),
    heatMapCard(layers),
    detail
      ? checkpointsCard(experiment, checkpoints, detail.metric_names)
      : card("checkpoints", "Checkpoints", null, leftOut("ls", path)),
    detail && (await modelCard(experiment, models, items, report)),
    report.with_documents && configsCard(settings && rowsOf(settings), documents && rowsOf(documents)),
  );
}
