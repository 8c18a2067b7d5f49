// What every page does: keys, copying, the theme and live parts.

import "./filters.js";
import { follow } from "./live.js";
import { toast } from "./notices.js";
import { fetchPart, fill } from "./parts.js";

const SECOND_KEY_MS = 1500;
let pressedGoAt = -Infinity;

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = next;
  // Back at the system's theme, the page follows the system again.
  if (next === system) localStorage.removeItem("theme");
  else localStorage.theme = next;
}

// The text may still be on its way: Safari allows copying only during the click itself.
async function copy(comingText) {
  const blob = Promise.resolve(comingText).then((text) => (text === null ? null : new Blob([text], { type: "text/plain" })));
  try {
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
    toast("Copied");
  } catch {
    toast("That could not be copied");
  }
}

function sectionFor(key) {
  return [...document.querySelectorAll("nav [data-key]")].find((link) => link.dataset.key === key);
}

// Moves the focus to the next or the previous element that has `data-item`.
function step(direction) {
  const items = [...document.querySelectorAll("[data-item]")];
  const current = items.indexOf(document.activeElement.closest("[data-item]"));
  const firstInView = items.find((item) => item.getBoundingClientRect().top >= 0);
  (current < 0 ? firstInView : items[current + direction])?.focus();
}

// A chart has many links. It takes one stop of Tab, and the arrow keys move within it.
function takeArrowKeys(chart) {
  const links = [...chart.querySelectorAll("a")];
  const rest = (chosen) => links.forEach((link) => (link.tabIndex = link === chosen ? 0 : -1));
  rest(links.at(-1));
  chart.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const next = links[links.indexOf(event.target) + direction];
    if (!next) return;
    event.preventDefault();
    rest(next);
    next.focus();
  });
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-switch-theme]")) switchTheme();
  const copier = event.target.closest("[data-copy], [data-copy-from]");
  if (copier) copy(copier.dataset.copy ?? fetchPart(copier.dataset.copyFrom));
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea")) return;
  const isSecondKey = event.timeStamp - pressedGoAt < SECOND_KEY_MS;
  pressedGoAt = event.key === "g" ? event.timeStamp : -Infinity;
  if (event.key === "/") {
    event.preventDefault();
    const box = document.querySelector("input[type=search]");
    if (box) box.focus();
    else sectionFor("/").click();
  } else if (isSecondKey) {
    sectionFor(event.key)?.click();
  } else if (event.key === "j" || event.key === "k") {
    step(event.key === "j" ? 1 : -1);
  }
});

document.querySelectorAll("[data-stream]").forEach(follow);
document.querySelectorAll("[data-part]").forEach(fill);
document.querySelectorAll("[data-arrows]").forEach(takeArrowKeys);
