// What every page does: keys, copying, the theme and live parts.

import { follow } from "./live.js";
import { toast } from "./notices.js";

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

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied");
  } catch {
    toast("The browser did not allow copying");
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

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-switch-theme]")) switchTheme();
  const copier = event.target.closest("[data-copy]");
  if (copier) copy(copier.dataset.copy);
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
