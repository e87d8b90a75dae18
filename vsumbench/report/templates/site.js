"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const [metricChoice, featuresChoice, search] = ["metric", "features", "search"].map((id) => document.getElementById(id));
const collator = new Intl.Collator("en", { numeric: true });

// Only the first body is sorted: reference rows stay below, and rows without a figure come last either way.
function sortBy(heading, descending) {
  const table = heading.closest("table"), rows = [...table.tBodies[0].rows];
  const cell = (row) => row.cells[heading.cellIndex];
  const figures = rows.filter((row) => "value" in cell(row).dataset);
  const sorted = figures.length
    ? figures.sort((a, b) => (descending ? -1 : 1) * (cell(a).dataset.value - cell(b).dataset.value))
    : rows.sort((a, b) => (descending ? -1 : 1) * collator.compare(cell(a).textContent, cell(b).textContent));
  table.tBodies[0].prepend(...sorted);
  all("[aria-sort]", table).forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

const bestIsHigh = (metric) => [...metricChoice.options].find((option) => option.value === metric).dataset.best === "high";

function showMetric(metric, descending) {
  metricChoice.value = metric;
  all("[data-plot]").forEach((plot) => plot.toggleAttribute("hidden", plot.dataset.plot !== metric));
  all("[data-metric]").forEach((cell) => cell.classList.toggle("active", cell.dataset.metric === metric));
  all("thead .active").forEach((heading) => sortBy(heading, descending));
}

function filter() {
  const features = featuresChoice.value.toLowerCase(), words = search.value.trim().toLowerCase();
  for (const row of all("tr[data-name]")) {
    const fits = !features || (row.dataset.features || "").toLowerCase() === features;
    row.hidden = !fits || !row.dataset.name.toLowerCase().includes(words);
  }
  // Papers' rows do not say which features they used.
  document.getElementById("reported")?.closest("section").toggleAttribute("hidden", features !== "");
}

for (const button of all("thead button")) {
  const heading = button.parentElement;
  button.addEventListener("click", () => {
    const order = heading.getAttribute("aria-sort");
    const descending = order ? order === "ascending"
      : heading.dataset.metric ? bestIsHigh(heading.dataset.metric) : heading.classList.contains("number");
    if (heading.dataset.metric) showMetric(heading.dataset.metric, descending);
    else sortBy(heading, descending);
  });
}

if (metricChoice) {
  metricChoice.closest(".controls").hidden = false;
  metricChoice.addEventListener("change", () => showMetric(metricChoice.value, bestIsHigh(metricChoice.value)));
  featuresChoice.addEventListener("change", filter);
  search.addEventListener("input", filter);
  // After "back", the browser restores the controls but not what they did.
  addEventListener("pageshow", () => { showMetric(metricChoice.value, bestIsHigh(metricChoice.value)); filter(); });
}
