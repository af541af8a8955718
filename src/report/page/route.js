// The URL's fragment holds all the state, so that any view can be shared:
//   run    a path in the open experiment    by, in   the map's grouping, and the group that it is zoomed to
//   q      the search                       sort     a column, after `-` for descending
//   cause  the findings' filter             at       the section to scroll to
//   pick   each chosen experiment           compare  set while they are compared
//   metric what they are ranked by          best     `min` or `max`, if that was chosen

export function currentState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(parameters), pick: parameters.getAll("pick") };
}

function fragmentOf(state) {
  const pairs = Object.entries(state).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return `#${new URLSearchParams(pairs.filter(([, value]) => value)).toString().replaceAll("%2F", "/") || "at=top"}`;
}

// Returns a link to the overview as it was left, with these changes applied.
export function linkWith(changes) {
  return fragmentOf({ ...currentState(), run: null, compare: null, ...changes });
}

// The findings are shown whole, as the headline counts them.
export function linkToSection(at) {
  return linkWith(at === "findings" ? { at, cause: null } : { at });
}

// The link carries the overview's state, so that a search is still there on the way back.
export function linkToExperiment(experiment) {
  return linkWith({ run: experiment.path, at: null });
}

// Changes the view without adding a step for the Back button.
export function amendState(changes) {
  location.replace(linkWith(changes));
}
