// Paths and URLs, and shorter ways to show them.

// The first segment keeps its `/` or `s3://`, so that joining with `/` gives the path again.
export function segmentsOf(path) {
  const [first] = path.match(/^(\w+:\/\/|\/)?[^/]*/);
  return [first, ...path.slice(first.length).split("/").filter(Boolean)];
}

export function lastPart(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

// Returns `path` without `ancestor`, or null if it is not under it.
export function pathBelow(path, ancestor) {
  const start = ancestor.endsWith("/") ? ancestor : `${ancestor}/`;
  return path.startsWith(start) ? path.slice(start.length) : null;
}

// The value that `byPath` has for the nearest path at or above this one.
export function nearestAbove(byPath, path) {
  for (const segments = segmentsOf(path); segments.length; segments.pop()) {
    if (byPath.has(segments.join("/"))) return byPath.get(segments.join("/"));
  }
  return path.startsWith("/") ? byPath.get("/") : undefined;
}

function sharedLength(lists) {
  const differs = lists[0].findIndex((item, i) => lists.some((list) => list[i] !== item));
  return differs < 0 ? lists[0].length : differs;
}

// It is empty if the paths share nothing.
export function commonAncestor(paths) {
  const lists = paths.map(segmentsOf);
  return paths.length ? lists[0].slice(0, sharedLength(lists)).join("/") : "";
}

// Maps each name to the part that tells it from the other names that start with the same word.
export function differingParts(names) {
  const wordsIn = (name) => name.split(/(?<=[-_/, ])/);
  const parts = new Map();
  for (const family of Map.groupBy(names, (name) => wordsIn(name)[0]).values()) {
    const lists = family.map(wordsIn);
    const spare = Math.min(...lists.map((list) => list.length)) - 1;
    const start = family.length > 1 ? Math.min(spare, sharedLength(lists)) : 0;
    const end = family.length > 1 ? Math.min(spare - start, sharedLength(lists.map((list) => list.toReversed()))) : 0;
    lists.forEach((list, i) => {
      parts.set(family[i], `${start ? "…" : ""}${list.slice(start, list.length - end).join("")}${end ? "…" : ""}`);
    });
  }
  return parts;
}

export function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
