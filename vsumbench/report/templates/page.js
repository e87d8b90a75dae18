"use strict";
// The URL holds the whole view: the controls by their ids, and each table's order as sort-ID=COLUMN or -COLUMN.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const [metricChoice, featuresChoice, search, find] = ["metric", "features", "search", "find"].map(byId);
const controls = document.querySelector(".controls");
const views = JSON.parse(controls?.dataset.views ?? "{}");
const collator = new Intl.Collator("en", { numeric: true });
const tables = all("table[id]").filter((table) => table.querySelector("thead button"));
const firstOrder = new Map(tables.map((table) => [table, [...table.tBodies[0].rows]]));
const plain = (text) => text.normalize("NFKD").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const matches = (name, typed) => typed.split(/\s+/).every((word) => plain(name).includes(plain(word)));
const optionOf = (choice, value) => [...choice.options].find((o) => o.value.toLowerCase() === value?.toLowerCase());

function go(changes, how = "pushState") {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history[how](null, "", url);
  show();
}

// Only the first body is sorted: reference rows stay below, and rows without a value come last either way.
function sort(table, order) {
  const descending = order.startsWith("-"), sign = descending ? -1 : 1;
  const heading = all("th[data-key]", table).find((th) => th.dataset.key === order.replace(/^-/, ""));
  const rows = [...firstOrder.get(table)], cell = (row) => row.cells[heading.cellIndex];
  all("[aria-sort]", table).forEach((other) => other.removeAttribute("aria-sort"));
  table.tBodies[0].append(...rows);
  if (!heading) return;
  const values = rows.filter((row) => cell(row).dataset.value);
  table.tBodies[0].prepend(...(values.length
    ? values.sort((a, b) => sign * (cell(a).dataset.value - cell(b).dataset.value))
    : rows.sort((a, b) => sign * collator.compare(cell(a).textContent, cell(b).textContent))));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

const bestFirst = (metric) => (optionOf(metricChoice, metric).dataset.best === "high" ? "-" : "") + metric;

function showBoard(wanted) {
  const metric = (optionOf(metricChoice, wanted.get("metric")) ?? metricChoice.querySelector("[selected]")).value;
  const features = optionOf(featuresChoice, wanted.get("features"))?.value ?? "";
  const typed = wanted.get("search") ?? "";
  const view = views[`${metric}|${features}`];
  [metricChoice.value, featuresChoice.value] = [metric, features];
  if (search.value !== typed) search.value = typed;
  all("[data-plot]").forEach((part) => part.toggleAttribute("hidden", part.dataset.plot !== metric));
  all("[data-metric]").forEach((cell) => cell.classList.toggle("active", cell.dataset.metric === metric));
  byId("verdict").textContent = view.verdict;
  byId("filtered").textContent =
    [features && `Only entries with ${features} features.`, typed && `Only names with “${typed}”.`].join(" ");
  Object.assign(byId("everywhere"), { hidden: !typed, search: new URLSearchParams({ search: typed }) });
  byId("no-features")?.toggleAttribute("hidden", !features);
  for (const row of all("tr[data-name]")) {
    const own = view.rows[row.dataset.id];
    // Papers' rows do not say which features they used.
    row.hidden = !(row.dataset.id ? own : !features) || !matches(row.dataset.name, typed);
    if (!own) continue;
    row.cells[0].textContent = row.cells[0].dataset.value = own[0] ?? "";
    all(".tests", row).forEach((tests) => (tests.textContent = own[1].join(",\n")));
  }
  for (const section of all("section[data-filters]")) {
    const empty = section.querySelector("tr[data-name]") && !section.querySelector("tr[data-name]:not([hidden])");
    section.querySelector(".nothing").hidden = !empty;
    all(".with-rows", section).forEach((part) => (part.hidden = empty));
  }
}

const namesOf = (item) => JSON.parse(item.dataset.names);

function showMethods(typed) {
  if (find.value !== typed) find.value = typed;
  for (const item of all("#methods li")) item.hidden = !namesOf(item).some((name) => matches(name, typed));
  byId("not-found").hidden = all("#methods li:not([hidden])").length > 0;
  byId("methods").parentElement.open = Boolean(typed);
}

// Enter opens the method of exactly that name, or else the only one that is left.
function openMethod() {
  const left = all("#methods li:not([hidden])");
  const named = left.filter((item) => namesOf(item).map(plain).includes(plain(find.value)));
  [named, left].find((items) => items.length === 1)?.[0].querySelector("a").click();
}

function show() {
  const wanted = new URLSearchParams(location.search);
  if (controls) showBoard(wanted);
  if (find) showMethods(wanted.get("search") ?? "");
  for (const table of tables) {
    const ranked = table.classList.contains("board");
    sort(table, wanted.get(`sort-${table.id}`) ?? (ranked ? bestFirst(metricChoice.value) : ""));
  }
}

const showMetric = (metric) => go({ metric, "sort-verified": "", "sort-apart": "", "sort-apart1": "", "sort-apart2": "" });

for (const button of all("thead button")) {
  const heading = button.parentElement, table = heading.closest("table"), key = heading.dataset.key;
  button.addEventListener("click", () => {
    const order = heading.getAttribute("aria-sort");
    if (!order && table.classList.contains("board") && heading.dataset.metric) return showMetric(key);
    const descending = order ? order === "ascending" : heading.classList.contains("number");
    go({ [`sort-${table.id}`]: (descending ? "-" : "") + key });
  });
}

if (controls) {
  controls.hidden = false;
  metricChoice.addEventListener("change", () => showMetric(metricChoice.value));
  featuresChoice.addEventListener("change", () => go({ features: featuresChoice.value }));
}
if (find) {
  find.parentElement.hidden = false;
  find.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && openMethod());
}
// A search is one step of the history, however many keys it took.
(search ?? find)?.addEventListener("input", ({ target: { value } }) => {
  go({ search: value }, value && new URLSearchParams(location.search).has("search") ? "replaceState" : "pushState");
});
addEventListener("popstate", show);
addEventListener("pageshow", show);
