// Runs as a tree, by directory, label or owner. A node is `{ key, name, bytes, children }`, or has `run` if it is one.

import { naturalOrder, sumOf } from "./format.js";

export function labelNames(runs) {
  const values = new Map();
  for (const run of runs) {
    for (const [name, value] of run.labels) values.set(name, (values.get(name) ?? new Set()).add(value));
  }
  // Labels with fewer values come first, such as team before project.
  return [...values.keys()].sort((a, b) => values.get(a).size - values.get(b).size || naturalOrder(a, b));
}

// Returns the ways to group the runs, as `[by, title]` pairs.
export function groupings(runs) {
  const labels = labelNames(runs).map((name) => [`label:${name}`, name]);
  const hasOwners = runs.some((run) => run.owner !== runs[0].owner);
  return [["directory", "Directory"], ...labels, ...(hasOwners ? [["owner", "Owner"]] : [])];
}

// The groups that hold a run, outermost first, and then its name among them.
function placeOf(run, by) {
  if (by === "directory") return run.is_root ? [run.run] : [run.root, ...run.name.split("/")];
  const value = by === "owner" ? run.owner : run.labels.get(by.slice("label:".length));
  return [value ?? `(no ${by.replace("label:", "")})`, run.title];
}

// Adds up sizes, and merges a directory that has only one child with that child.
function finishGroup(group, by) {
  const children = [...group.runs, ...[...group.groups.values()].map((inner) => finishGroup(inner, by))];
  if (children.length === 1 && by === "directory" && group.key) {
    return { ...children[0], name: `${group.name}/${children[0].name}` };
  }
  children.sort((a, b) => b.bytes - a.bytes);
  return { key: group.key, name: group.name, bytes: sumOf(children, "bytes"), children };
}

function buildTree(runs, by) {
  const newGroup = (key, name) => ({ key, name, groups: new Map(), runs: [] });
  const top = newGroup("", "All");
  for (const run of runs) {
    const place = placeOf(run, by);
    let group = top;
    for (const name of place.slice(0, -1)) {
      if (!group.groups.has(name)) group.groups.set(name, newGroup(group.key ? `${group.key}/${name}` : name, name));
      group = group.groups.get(name);
    }
    group.runs.push({ name: place.at(-1), bytes: run.file_bytes ?? 0, run });
  }
  const tree = finishGroup(top, by);
  const [only, second] = tree.children;
  return by === "directory" && only?.children && !second ? { ...only, key: "" } : tree;
}

const builtTrees = new Map();

// The grouping that a state asks for, and the groups from the top to the one that it is zoomed to.
export function zoomOf(runs, state) {
  if (!builtTrees.size) {
    for (const [by] of groupings(runs)) builtTrees.set(by, null);
  }
  const by = builtTrees.has(state.by) ? state.by : "directory";
  if (!builtTrees.get(by)) builtTrees.set(by, buildTree(runs, by));
  const trail = [];
  const isOnTrail = (node) => node.children && state.in && `${state.in}/`.startsWith(`${node.key}/`);
  for (let node = builtTrees.get(by); node; node = node.children.find(isOnTrail)) trail.push(node);
  return { by, trail };
}

export function runsUnder(node) {
  return node.run ? [node.run] : node.children.flatMap(runsUnder);
}
