// What tour.py runs in each page.

window.ownLinks = () =>
  [...document.querySelectorAll("a[href]:not([download], [href^='#'])")]
    .filter((link) => link.origin === location.origin)
    .map((link) => link.href);

window.painted = () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));

// Waits for what the page is still fetching, then keeps it from refreshing itself.
window.settled = async () => {
  await painted();
  for (let tries = 0; tries < 300 && document.querySelector(".htmx-request, .spinner-border"); tries++) {
    await new Promise((done) => setTimeout(done, 100));
  }
  document.addEventListener("htmx:confirm", (event) => event.preventDefault());
};

window.useTheme = (theme) => {
  if (document.documentElement.dataset.bsTheme === theme) return null;
  localStorage.setItem("lte-theme", theme);
  applyTheme();
  return painted();
};

window.layoutFaults = async (isDesk) => {
  await painted();
  const faults = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  const name = (element) => `<${element.localName}> ${element.textContent.trim().replace(/\s+/g, " ").slice(0, 40)}`;
  const isHidden = (element) => element && getComputedStyle(element).display === "none";
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push(`it scrolls sideways at ${innerWidth} px`);
  if (isDesk) {
    for (const box of all("main div")) {
      const scrolls = box.scrollWidth > box.clientWidth + 1 && /auto|scroll/.test(getComputedStyle(box).overflowX);
      if (scrolls) faults.push(`${name(box)} scrolls sideways by ${box.scrollWidth - box.clientWidth} px`);
    }
    for (const heading of all("main thead th")) {
      if (isHidden(heading) && heading.textContent.trim()) faults.push(`the column ${name(heading)} is hidden`);
    }
    const menu = document.querySelector("#menu nav");
    if (menu?.scrollHeight > innerHeight) faults.push("the menu does not fit");
  } else {
    const lost = all("main td :is(button, summary, input:not([type=hidden]))").find((each) => isHidden(each.closest("td")));
    const section = all("main .card").find(isHidden);
    if (section) faults.push(`${name(section)} is hidden on a phone`);
    if (lost) faults.push(`${name(lost)} is out of reach on a phone`);
  }
  return faults;
};

window.axeFaults = async () => {
  dropRepeatedRows();
  const faults = [];
  // Only colours differ between the themes.
  for (const [theme, options] of [["dark", { runOnly: ["color-contrast", "link-in-text-block"] }], ["light", {}]]) {
    await useTheme(theme);
    const { violations } = await axe.run(document, { ...options, resultTypes: ["violations"], preload: false });
    for (const { id, impact, nodes } of violations) {
      if (impact !== "serious" && impact !== "critical") continue;
      faults.push(`${id} in the ${theme} theme, ${nodes.length} times: ${nodes[0].html.slice(0, 160)} ${nodes[0].any[0]?.message ?? ""}`);
    }
  }
  return faults;
};

// A row that has the markup of an earlier one would only cost time.
window.dropRepeatedRows = () => {
  const seen = new Set();
  for (const row of document.querySelectorAll("tbody > tr")) {
    const markup = [row, ...row.querySelectorAll("*")].map((each) => each.localName + each.getAttribute("class")).join();
    if (seen.has(markup)) row.remove();
    seen.add(markup);
  }
};
