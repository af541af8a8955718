// One experiment: its findings, lineage, curves, checkpoints, model and configs.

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
import { lastPart, nearestAbove, pathBelow } from "./paths.js";
import { linkToExperiment } from "./route.js";
import { pagedList } from "./table.js";

export function pageHeader(backLink, title, ...children) {
  const back = el("a", { href: backLink, class: "back" }, "← All experiments");
  return el("header", {}, back, el("h2", { tabindex: -1 }, breakable(title)), children);
}

function lastGoodHeadline({ last_good, last_good_step, latest_step, errors, unseen_since }) {
  const title = "Last good step";
  const isBehind = latest_step !== null && latest_step !== last_good_step;
  const lines = [
    last_good && last_good_step === null && lastPart(last_good),
    isBehind && `The latest is ${commas(latest_step)}`,
    unseen_since !== null && `As of ${timeOf(unseen_since)}`,
  ];
  const tone = (last_good === null || isBehind) && errors > 0 && "bad";
  return headline({ id: "last-good", title, value: last_good === null ? "None" : commas(last_good_step), lines, tone });
}

function experimentHeadlines(experiment, models) {
  const { growth, growth_since, other_bytes, last_saved_at: saved, reclaimable, param_count } = experiment;
  const change = growth !== 0 && `${signed(growth, humanBytes)} of checkpoints since ${timeOf(growth_since)}`;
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

const LINK_VERBS = {
  base: ["Made from ", " was made from "],
  resume: ["Resumed from ", " resumes from "],
  other: ["Uses ", " uses "],
};

// `other` is the experiment at the link's far end, or the config of a job that has saved nothing.
function linkItem({ is_origin, kind, setting, location, other }, own, report) {
  const experiment = report.experimentByPath.get(other);
  const name = other !== null && breakable(report.titleOf(other));
  const link = experiment ? el("a", { href: linkToExperiment(experiment) }, name) : name;
  const evidence = setting && el("span", { class: "faint" }, " (", breakable(setting), ")");
  const [made, gave] = LINK_VERBS[kind];
  if (!is_origin) return el("li", {}, link, gave, code(pathBelow(location, own.path) ?? lastPart(location)), evidence);
  if (other === null) return el("li", {}, made, code(location), ", which is not in the index", evidence);
  return el(
    "li",
    {},
    made,
    other !== location && [code(pathBelow(location, other) ?? location), " of "],
    link,
    evidence,
  );
}

function lineageCard(experiment, links, report) {
  if (!links.length) return null;
  const list = el("ul", { class: "lineage" });
  const footer = pagedList(links, 5, list, (link) => linkItem(link, experiment, report));
  const cut = links.length < links[0].total && note(`${links.length} of ${commas(links[0].total)}`);
  return card("lineage", "Lineage", cut, list, footer);
}

// A link may name one of the experiment's runs or checkpoints. Any other path under it was an experiment of its own.
async function experimentAt(report, path) {
  const experiment = nearestAbove(report.experimentByPath, path);
  if (!experiment || !pathBelow(path, experiment.path)) return experiment;
  const detail = await report.checkpoints.at(experiment.number);
  const wanted = pathBelow(path, experiment.path).replace(/\/*$/, "/");
  const isOnPath = ({ name }) => name && (wanted.startsWith(`${name}/`) || name.startsWith(wanted));
  return detail && rowsOf(detail.checkpoints).some(isOnPath) ? experiment : undefined;
}

export async function experimentPage(report, state, backLink) {
  const experiment = await experimentAt(report, state.run);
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
  const [checkpoints, models, items, lineage] = ["checkpoints", "models", "items", "lineage"].map((name) =>
    detail ? rowsOf(detail[name]) : [],
  );
  const colourOf = seriesColours(models, curves?.curves ?? []);
  const own = Object.entries({ owner, framework });
  const facts = [...experiment.labels, ...own].filter(([, value]) => value);
  const tags = facts.map(([name, value]) => badge("label", `${name}: ${value}`));
  return el(
    "div",
    { class: "page", id: "experiment" },
    pageHeader(backLink, experiment.title, note(code(path), healthBadges(experiment), job && badge(job), tags)),
    experimentHeadlines(experiment, models),
    experimentFindingsCard(experiment),
    lineageCard(experiment, lineage, report),
    seriesCard(models, colourOf),
    curves ? metricsCard(curves, checkpoints, colourOf) : card("metrics", "Metrics", null, leftOut("ls", path)),
    heatMapCard(layers, experiment),
    detail
      ? checkpointsCard(experiment, checkpoints, detail.metric_names, state.metric)
      : card("checkpoints", "Checkpoints", null, leftOut("ls", path)),
    detail && (await modelCard(experiment, models, items, report)),
    report.with_documents && configsCard(settings && rowsOf(settings), documents && rowsOf(documents)),
  );
}
