// Finds experiments by words, labels or a pasted path.

import { healthOf } from "./findings.js";
import { nearestAbove } from "./paths.js";

// All that the table or the experiment's page shows in words can be searched.
function wordsOf(experiment) {
  const { title, owner, framework, state, formats, labels, statuses, findings } = experiment;
  const causes = findings.flatMap(({ severity, code }) => [severity, code]);
  const health = healthOf(experiment).map(([, text]) => text);
  const words = [title, owner, framework, state, ...formats, ...labels.values(), ...statuses, ...causes, ...health];
  return words.join(" ").toLowerCase();
}

// Each of its runs may have other labels, and each of its checkpoints another owner.
function pairsOf(experiment) {
  const pairs = experiment.parts.flatMap(({ labels, owner }) => [...labels, ["owner", owner]]);
  return pairs.filter(([, value]) => value !== null).map(([name, value]) => `${name}=${value}`.toLowerCase());
}

// Splits at spaces, except in quotes and inside a known `name=value`.
export function searchTerms(query, pairs) {
  const spaced = pairs.filter((pair) => pair.includes(" ")).sort((a, b) => b.length - a.length);
  const terms = [];
  for (let rest = query.toLowerCase().trim(); rest; ) {
    const term = spaced.find((pair) => `${rest} `.startsWith(`${pair} `)) ?? rest.match(/^(?:"[^"]*"|\S)+/)[0];
    terms.push(term.replaceAll('"', ""));
    rest = rest.slice(term.length).trim();
  }
  return terms;
}

// `name=value` must be exact if `name` is a label. Otherwise it may be part of a directory's name, such as `lr=0.1`.
function matcherFor(word, pairs) {
  const name = word.slice(0, word.indexOf("=") + 1);
  if (name && pairs.some((pair) => pair.startsWith(name))) return (experiment) => experiment.pairs.includes(word);
  return (experiment) => {
    experiment.words ??= wordsOf(experiment);
    return (
      experiment.words.includes(word) || (word.includes("/") && `${experiment.path}/`.toLowerCase().includes(word))
    );
  };
}

// Each word must match. A path that is inside an experiment finds that experiment.
export function searchExperiments(experiments, query) {
  if (!query.trim()) return experiments;
  for (const experiment of experiments) experiment.pairs ??= pairsOf(experiment);
  const pairs = [...new Set(experiments.flatMap((experiment) => experiment.pairs))];
  const matchers = searchTerms(query, pairs).map((word) => matcherFor(word, pairs));
  const found = experiments.filter((experiment) => matchers.every((matches) => matches(experiment)));
  if (found.length) return found;
  const byName = new Map(experiments.flatMap((one) => [one.path, one.title].map((name) => [name, one])));
  const around = nearestAbove(byName, query.trim().replace(/^["']|["']$/g, ""));
  return around ? [around] : [];
}
