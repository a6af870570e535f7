document.addEventListener("click", async (event) => {
  if (event.target.closest("[data-toggle-theme]")) {
    const dark = document.documentElement.dataset.bsTheme === "dark";
    localStorage.setItem("lte-theme", dark ? "light" : "dark");
    applyTheme();
  }
  const button = event.target.closest("[data-copy]");
  if (button) {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source); // all that can be done without HTTPS
    await navigator.clipboard?.writeText(source.textContent);
    if (navigator.clipboard) button.classList.add("copied");
    setTimeout(() => button.classList.remove("copied"), 1500);
  }
});

// Keeps empty fields out of the URL.
document.addEventListener("formdata", (event) => {
  if (event.target.method !== "get") return;
  for (const [name, value] of [...event.formData]) if (value === "") event.formData.delete(name);
});

// A choice made with the mouse applies at once. Arrow keys pass through choices, so they wait for the button.
let byKeyboard = false;
document.addEventListener("pointerdown", () => (byKeyboard = false));
document.addEventListener("keydown", () => (byKeyboard = true));
document.addEventListener("change", (event) => {
  if (event.target.matches("form.filters select") && !byKeyboard) event.target.form.requestSubmit();
});

// After Back, the browser shows the boxes as they were left, which was with the next page's filters.
addEventListener("pageshow", (event) => {
  if (event.persisted) for (const form of document.querySelectorAll("form.filters")) form.reset();
});

// "More" makes way for the filters that it held back, so the keyboard goes to the first of them.
document.addEventListener("change", (event) => {
  if (!event.target.matches("form.filters .more input")) return;
  const limit = matchMedia("(max-width: 575px)").matches ? 3 : 7;
  event.target.form.querySelector(`.spare:nth-of-type(n + ${limit}) :is(input, select, button, summary)`)?.focus();
});

document.addEventListener("input", (event) => {
  const rows = event.target.dataset.narrows;
  if (!rows) return;
  const wanted = event.target.value.toLowerCase();
  for (const row of document.querySelectorAll(rows)) {
    row.hidden = !row.textContent.toLowerCase().includes(wanted);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("input[name=q]")?.focus();
  }
});

// The server refuses a large upload unread, which some browsers report as a broken connection.
document.addEventListener("change", ({ target }) => {
  const limit = target.dataset.limitMb;
  if (!limit) return;
  const megabytes = [...target.files].reduce((sum, file) => sum + file.size, 0) / 2 ** 20;
  target.setCustomValidity(megabytes > limit ? `These files come to more than ${limit} MB. Choose fewer, or gzip them.` : "");
  target.reportValidity();
});

// A refresh would take the focus from someone who is working through the page by keyboard.
document.addEventListener("htmx:confirm", (event) => {
  if (event.target.matches("main") && event.target.querySelector(":focus-visible:not([hx-preserve] *)")) event.preventDefault();
});

// A page that refreshes itself must not go on looking current when it cannot.
document.addEventListener("htmx:afterRequest", (event) => {
  document.getElementById("offline").hidden = Boolean(event.detail.successful);
  if (event.target.matches(".to-come") && !event.detail.successful) {
    event.target.textContent = "This part could not be loaded. Reload the page to try again.";
  }
});
document.addEventListener("htmx:beforeSwap", (event) => {
  if (new URL(event.detail.xhr.responseURL).pathname.includes("/login/")) location.reload();
});

// An age goes on counting from what the server said, so the browser's clock need not be right.
const arrivals = new WeakMap();
function countAges() {
  for (const time of document.querySelectorAll("time[data-age]")) {
    if (!arrivals.has(time)) arrivals.set(time, Date.now());
    const age = Number(time.dataset.age) + (Date.now() - arrivals.get(time)) / 1000;
    const words = age >= 0 ? `${duration(age)} ago` : `in ${duration(-age)}`;
    if (time.textContent !== words) time.textContent = words;
  }
}
setInterval(countAges, 1000);
document.addEventListener("DOMContentLoaded", countAges);
document.addEventListener("htmx:afterSwap", countAges);

// As the template filter of this name.
function duration(length) {
  const seconds = Math.round(length);
  const part = (count, unit) => (count ? [`${count.toLocaleString("en")}\u00a0${unit}`] : []);
  const days = part(Math.floor(seconds / 86400), "d");
  const hours = part(Math.floor(seconds / 3600) % 24, "h");
  const minutes = part(Math.floor(seconds / 60) % 60, "min");
  const rest = seconds < 600 ? part(seconds % 60, "s") : [];
  const parts = days.length ? [...days, ...hours] : [...hours, ...minutes, ...rest];
  return parts.join("\u00a0") || "0\u00a0s";
}
