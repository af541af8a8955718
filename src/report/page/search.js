// Finds experiments by words, labels or a pasted path.

import { nearestAbove } from "./paths.js";

function wordsOf(experiment) {
  const { title, owner, framework, state, formats, labels, statuses, findings } = experiment;
  const causes = findings.flatMap(({ severity, code }) => [severity, code]);
  const words = [title, owner, framework, state, ...formats, ...labels.values(), ...statuses, ...causes];
  return words.join(" ").toLowerCase();
}

// `name=value` must be exact if `name` is a label. Otherwise it may be part of a directory's name, such as `lr=0.1`.
function matcherFor(word, labels) {
  const [, name, value] = word.match(/^([^=]+)=(.*)$/) ?? [];
  if (name === "owner") return (experiment) => experiment.parts.some((part) => part.owner?.toLowerCase() === value);
  const label = labels.find((one) => one.toLowerCase() === name);
  if (label) return (experiment) => experiment.labels.get(label)?.toLowerCase() === value;
  return (experiment) => {
    experiment.words ??= wordsOf(experiment);
    return (
      experiment.words.includes(word) || (word.includes("/") && `${experiment.path}/`.toLowerCase().includes(word))
    );
  };
}

// Each word must match. A path that is inside an experiment finds that experiment.
export function searchExperiments(experiments, query, labels) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const matchers = words.map((word) => matcherFor(word, labels));
  const found = experiments.filter((experiment) => matchers.every((matches) => matches(experiment)));
  if (found.length) return found;
  const byName = new Map(experiments.flatMap((one) => [one.path, one.title].map((name) => [name, one])));
  const around = nearestAbove(byName, query.trim().replace(/^["']|["']$/g, ""));
  return around ? [around] : [];
}
