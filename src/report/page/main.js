import { loadReport } from "./data.js";
import { note, setChildren } from "./dom.js";
import { timeOf } from "./format.js";
import { overviewPage } from "./overview.js";
import { currentState, linkWith } from "./route.js";
import { runPage } from "./run_page.js";

function offerThemes() {
  const button = document.getElementById("theme");
  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const offer = () => setChildren(button, isDark ? "Light" : "Dark");
  button.addEventListener("click", () => {
    isDark = !isDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
    offer();
  });
  offer();
}

// Scrolls a section into view and focuses it, unless it already has the focus.
function reveal(id) {
  const section = document.getElementById(id);
  if (!section) return scrollTo(0, 0);
  const { top } = section.getBoundingClientRect();
  if (section.contains(document.activeElement)) return;
  if (top < 0 || top > innerHeight / 2) section.scrollIntoView();
  section.querySelector("h2")?.focus({ preventScroll: true });
}

function follow(report) {
  const stage = document.querySelector("main");
  const title = document.title;
  const overview = overviewPage(report);
  let left = null; // The overview's state when a run was opened.
  let shown = null; // The fragment that the overview shows.

  function showOverview(state) {
    const focused = document.activeElement.id;
    const isReturn = left?.fragment === location.hash;
    if (!overview.node.isConnected) setChildren(stage, overview.node);
    if (shown !== location.hash) overview.update(state);
    shown = location.hash;
    document.title = title;
    document.getElementById(focused)?.focus({ preventScroll: true });
    if (isReturn) {
      left.focused.focus({ preventScroll: true });
      scrollTo(0, left.scroll);
    } else {
      reveal(state.at);
    }
    left = null;
  }

  async function showRun(path) {
    if (overview.node.isConnected) left = { fragment: shown, scroll: scrollY, focused: document.activeElement };
    const page = await runPage(report, path, left?.fragment || "#at=runs");
    if (currentState().run !== path) return;
    setChildren(stage, page);
    document.title = `${report.runByPath.get(path)?.title ?? path} · ${title}`;
    scrollTo(0, 0);
    page.querySelector("h2").focus({ preventScroll: true });
  }

  async function show() {
    const state = currentState();
    if (state.run) await showRun(state.run);
    else showOverview(state);
    for (const link of document.querySelectorAll("[data-at]")) link.href = linkWith({ at: link.dataset.at });
    document.body.dataset.shows = location.hash;
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", show);
  // A link to the current URL fires no hashchange, but should still scroll to its section.
  addEventListener("click", (event) => {
    if (event.target.closest("a")?.href === location.href && !currentState().run) reveal(currentState().at);
  });
  addEventListener("keydown", (event) => {
    const search = document.getElementById("search");
    if (event.key !== "/" || !search || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  return show();
}

export async function main() {
  try {
    const report = await loadReport();
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const made = `Made by ckptdb ${report.version} on ${timeOf(report.made_at)}. Times are in ${zone}.`;
    setChildren(document.querySelector("footer"), note(made, !report.with_documents && " Configs are left out."));
    offerThemes();
    document.querySelector(".masthead nav").hidden = false;
    await follow(report);
  } catch (error) {
    const advice = "The rest cannot be shown. The file may be cut short, or the browser older than 2024.";
    document.getElementById("fallback")?.append(note(advice));
    throw error;
  }
}
