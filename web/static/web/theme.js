// Runs before the first paint. The admin keeps its choice under the same key.
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const chosen = localStorage.getItem("lte-theme");
  const dark = chosen === "dark" || (chosen !== "light" && systemIsDark.matches);
  document.documentElement.dataset.bsTheme = dark ? "dark" : "light";
  document.dispatchEvent(new Event("themechange"));
}

applyTheme();
systemIsDark.addEventListener("change", applyTheme);
