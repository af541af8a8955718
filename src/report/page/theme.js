import { setChildren } from "./dom.js";

const THEME_KEY = "ckptdb-theme";

// Some browsers deny storage to a local file or a mail attachment. The choice then lasts until the page is closed.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function offerThemes() {
  const button = document.getElementById("theme");
  const chosen = withStorage((storage) => storage.getItem(THEME_KEY));
  let isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  if (chosen) document.documentElement.dataset.theme = chosen;
  const offer = () => setChildren(button, isDark ? "Light" : "Dark");
  button.addEventListener("click", () => {
    isDark = !isDark;
    const theme = isDark ? "dark" : "light";
    document.documentElement.dataset.theme = theme;
    withStorage((storage) => storage.setItem(THEME_KEY, theme));
    offer();
  });
  offer();
}
