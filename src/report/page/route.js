// The URL's fragment holds all the state, so that any view can be shared:
//   run    the open run's path           by, in   the map's grouping, and the group that it is zoomed to
//   q      the search                    sort     a column, after `-` for descending
//   cause  the problems' filter          at       the section to scroll to

export function currentState() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function fragmentOf(state) {
  const pairs = Object.entries(state).filter(([, value]) => value);
  return `#${new URLSearchParams(pairs).toString().replaceAll("%2F", "/") || "at=top"}`;
}

// Returns a link to the current overview with these changes applied.
export function linkWith(changes) {
  return fragmentOf({ ...currentState(), run: null, ...changes });
}

export function linkToRun(run) {
  return fragmentOf({ run: run.run });
}

// Changes the view without adding a step for the Back button.
export function amendState(changes) {
  location.replace(linkWith(changes));
}
