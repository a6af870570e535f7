// Django and Jazzmin leave some controls without a name that a screen reader could say.
function nameControls() {
  for (const control of document.querySelectorAll("main :is(input:not([type=hidden], [type=submit]), select, textarea, [role=combobox], [role=textbox])")) {
    const named = control.labels?.length || control.hasAttribute("aria-label");
    const name = !named && nameOf(control);
    if (name) control.setAttribute("aria-label", name.replace(/\s+/g, " ").trim());
  }
  for (const link of document.querySelectorAll(".inlinechangelink, .inlineviewlink")) link.ariaLabel = "Open this row";
}

function nameOf(control) {
  const cell = control.closest("td");
  if (cell) return cell.closest("table").tHead?.rows[0].cells[cell.cellIndex]?.textContent;
  const filter = control.closest("div:has(> select.search-filter)");
  if (filter) return filter.querySelector("option[value='']").text;
  const part = control.matches(".vDateField") ? " date" : control.matches(".vTimeField") ? " time" : "";
  return control.closest(".form-row")?.querySelector("label")?.textContent.replace("*", "").concat(part);
}

// Their widgets are made by scripts, at times of their own choosing.
new MutationObserver(nameControls).observe(document.querySelector("main"), { childList: true, subtree: true });
nameControls();
