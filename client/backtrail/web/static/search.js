// Searches as one types. The address always holds the search that is shown.

import { addressOf } from "./filters.js";
import { fetchPart } from "./parts.js";

const PAUSE_MS = 20;
const form = document.getElementById("search");
const results = document.getElementById("results");
let timer;
let running;

async function show(address) {
  running?.abort();
  const { signal } = (running = new AbortController());
  results.ariaBusy = "true";
  const html = await fetchPart(address.replace("/search", "/search/results"), signal);
  if (signal.aborted) return;
  if (html !== null) results.innerHTML = html;
  results.ariaBusy = "false";
  results.dataset.query = new URL(address, location).searchParams.get("q") ?? "";
  document.title = `${results.dataset.query || "Search"} · backtrail`;
}

// Typing changes the present entry of the history, and a choice begins a new one.
function search(isNewEntry) {
  const address = addressOf(form);
  clearTimeout(timer);
  timer = setTimeout(() => {
    const isSame = address === location.pathname + location.search;
    history[isNewEntry && !isSame ? "pushState" : "replaceState"](null, "", address);
    show(address);
  }, PAUSE_MS);
}

form.addEventListener("input", (event) => {
  const isChoice = !event.inputType || event.inputType === "insertReplacementText";
  if (event.target.name === "q") search(false);
  else if (isChoice) search(true);
});

form.addEventListener("change", (event) => event.target.list && search(true));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  search(true);
});

form.elements.q.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown") return;
  event.preventDefault();
  results.querySelector("[data-item]")?.focus();
});

// The box takes keys before this script has come.
if (form.elements.q.value !== form.elements.q.defaultValue) search(false);

addEventListener("popstate", () => location.reload());
form.elements.q.setSelectionRange(form.elements.q.value.length, form.elements.q.value.length);
