import { comparePage } from "./compare_page.js";
import { loadReport } from "./data.js";
import { note, setChildren } from "./dom.js";
import { experimentPage } from "./experiment_page.js";
import { timeOf } from "./format.js";
import { overviewPage } from "./overview.js";
import { currentState, linkToSection, linkWith } from "./route.js";
import { offerThemes } from "./theme.js";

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
  let left = null; // The overview's state when another page was opened.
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

  async function showPage(makePage, state) {
    if (overview.node.isConnected) left = { fragment: shown, scroll: scrollY, focused: document.activeElement };
    const fragment = location.hash;
    const page = await makePage(report, state, left?.fragment || linkWith({ at: "experiments" }));
    if (location.hash !== fragment) return;
    setChildren(stage, page);
    const heading = page.querySelector("h2");
    document.title = `${heading.textContent} · ${title}`;
    scrollTo(0, 0);
    heading.focus({ preventScroll: true });
  }

  async function show() {
    const [state, fragment] = [currentState(), location.hash];
    if (state.run) await showPage(experimentPage, state);
    else if (state.compare) await showPage(comparePage, state);
    else showOverview(state);
    for (const link of document.querySelectorAll("[data-at]")) link.href = linkToSection(link.dataset.at);
    if (location.hash === fragment) document.body.dataset.shows = fragment;
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", show);
  // A link to the current URL fires no hashchange, but should still scroll to its section.
  addEventListener("click", (event) => {
    if (event.target.closest("a")?.href === location.href && overview.node.isConnected) reveal(currentState().at);
  });
  addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key !== "/" || !search || event.target.type === "search" || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  return show();
}

export async function main() {
  try {
    offerThemes();
    const report = await loadReport();
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const made = `Made by ckptdb ${report.version} on ${timeOf(report.made_at)}. Times are in ${zone}.`;
    setChildren(document.querySelector("footer"), note(made, !report.with_documents && " Configs are left out."));
    document.querySelector(".masthead nav").hidden = false;
    await follow(report);
  } catch (error) {
    const advice = "The rest cannot be shown. The file may be cut short, or the browser older than 2024.";
    document.getElementById("fallback")?.append(note(advice));
    throw error;
  }
}
