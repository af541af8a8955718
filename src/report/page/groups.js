// The whole disk as a tree, by directory, label or owner. It is made of the experiments' parts and of the folders that
// hold other files. A node has `name`, `bytes` and `is_lower_bound`, and `experiments`, which are those under it. A group
// also has `key` and `children`, and the node of one experiment has `experiment`.

import { naturalOrder, sumOf } from "./format.js";
import { segmentsOf } from "./paths.js";
import { searchTerms } from "./search.js";

// An experiment's tile takes in its logs and configs, unless they are more than this share of it.
const MOST_OTHER_SHARE = 0.1;

export function labelNames(rows) {
  const values = new Map();
  for (const { labels } of rows) {
    for (const [name, value] of labels) values.set(name, (values.get(name) ?? new Set()).add(value));
  }
  // Labels with fewer values come first, such as team before project.
  return [...values.keys()].sort((a, b) => values.get(a).size - values.get(b).size || naturalOrder(a, b));
}

function partsOf(report) {
  return [...report.experiments.flatMap((experiment) => experiment.parts), ...report.folders];
}

export function ownersOf(report) {
  return [...new Set(partsOf(report).map((part) => part.owner))].filter(Boolean);
}

// Each experiment with only this owner's figures. Those in which the owner has no checkpoint are left out.
export function sharesOf(experiments, owner) {
  return experiments.flatMap((experiment) => {
    const [parts, folders] = [experiment.parts, experiment.folders].map((all) =>
      all.filter((one) => one.owner === owner),
    );
    if (!parts.length) return [];
    const own = [...parts, ...folders];
    const isWhole = own.length === experiment.parts.length + experiment.folders.length;
    const sums = ["bytes", "checkpoint_count", "reclaimable"].map((name) => [name, sumOf(own, name)]);
    return { ...experiment, ...(isWhole ? {} : { ...Object.fromEntries(sums), growth: null }), owner };
  });
}

// Returns the ways to group the disk, as `[by, title]` pairs.
export function groupings(report) {
  const parts = partsOf(report);
  const labels = labelNames(parts).map((name) => [`label:${name}`, name]);
  const hasOwners = ownersOf(report).length > 1;
  return [["directory", "Directory"], ...labels, ...(hasOwners ? [["owner", "Owner"]] : [])];
}

function leafOf(name, parts) {
  const experiment = parts.find((part) => part.experiment)?.experiment;
  return {
    name,
    bytes: sumOf(parts, "bytes"),
    is_lower_bound: parts.some((part) => part.is_lower_bound),
    experiments: experiment ? [experiment] : [],
    experiment,
    files: sumOf(parts, "files"),
  };
}

function groupOf(key, name, children) {
  return {
    key,
    name,
    bytes: sumOf(children, "bytes"),
    is_lower_bound: children.some((child) => child.is_lower_bound),
    experiments: [...new Set(children.flatMap((child) => child.experiments))],
    children: children.sort((a, b) => b.bytes - a.bytes),
  };
}

// `parts` are all those at or under one directory, which is `depth` segments deep. It is merged with an only child.
function directoryOf(key, name, parts, depth) {
  const byChild = Map.groupBy(parts, (part) => part.segments[depth]);
  const own = byChild.get(undefined) ?? [];
  const [saved, other] = [own.filter((part) => part.experiment), own.filter((part) => !part.experiment)];
  const isOneExperiment = saved.length && parts.every((part) => !part.experiment || part.path === saved[0].path);
  const isMostlySaved = sumOf(saved, "bytes") >= (1 - MOST_OTHER_SHARE) * sumOf(parts, "bytes");
  if ((isOneExperiment && isMostlySaved) || other.length === parts.length) return leafOf(name, parts);

  byChild.delete(undefined);
  const children = [...byChild].map(([child, inside]) => directoryOf(`${key}/${child}`, child, inside, depth + 1));
  if (!own.length && children.length === 1) {
    return { ...children[0], name: name ? `${name}/${children[0].name}` : children[0].name };
  }
  if (saved.length) children.push(leafOf("checkpoints", saved));
  if (other.length) children.push(leafOf("other files", other));
  return groupOf(key, name, children);
}

function valueGroups(parts, by, report) {
  const valueIn = (part) => (by === "owner" ? part.owner : part.labels.get(by.slice("label:".length)));
  const byValue = Map.groupBy(parts, (part) => valueIn(part) ?? `(no ${by.replace("label:", "")})`);
  return [...byValue].map(([value, inside]) => {
    const top = directoryOf(value, "", inside, 0);
    return groupOf(value, value, top.children ?? [{ ...top, name: report.titleOf(top.name) }]);
  });
}

function buildTree(report, by) {
  const parts = partsOf(report).map((part) => ({ ...part, segments: segmentsOf(part.path) }));
  let [name, children] = ["All", []];
  if (by !== "directory") {
    children = valueGroups(parts, by, report);
  } else if (parts.length) {
    const top = directoryOf("", "", parts, 0);
    children = top.children ?? [{ ...top, name: report.titleOf(top.name) }];
    name = (top.children && top.name) || name;
  }
  const bytes = report.space.bytes - sumOf(parts, "bytes");
  const isCut = report.experiments.length < report.totals.experiments || report.folders.length < report.totals.folders;
  if (isCut) children.push({ name: "Left out of this file", bytes, experiments: [] });
  return groupOf("", name, children);
}

const builtTrees = new Map();

// The owner that a state narrows the page to, by the map's zoom or by `owner=NAME` in the search. It may be undefined.
export function ownerIn(report, state) {
  const { by, trail } = zoomOf(report, state);
  const owners = ownersOf(report);
  const pairs = owners.map((owner) => `owner=${owner.toLowerCase()}`);
  const words = searchTerms(state.q ?? "", pairs);
  const isNamed = (owner) =>
    words.includes(`owner=${owner.toLowerCase()}`) || (owners.length > 1 && words.includes(owner.toLowerCase()));
  return owners.find((owner) => by === "owner" && owner === trail[1]?.key) ?? owners.find(isNamed);
}

// The grouping that a state asks for, and the groups from the top to the one that it is zoomed to.
export function zoomOf(report, state) {
  if (!builtTrees.size) {
    for (const [by] of groupings(report)) builtTrees.set(by, null);
  }
  const by = builtTrees.has(state.by) ? state.by : "directory";
  if (!builtTrees.get(by)) builtTrees.set(by, buildTree(report, by));
  const trail = [];
  const isOnTrail = (node) => node.children && state.in && `${state.in}/`.startsWith(`${node.key}/`);
  for (let node = builtTrees.get(by); node; node = node.children.find(isOnTrail)) trail.push(node);
  return { by, trail };
}
