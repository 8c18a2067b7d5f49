// Keeps only the pages near the screen in the document, so that a session of any length scrolls alike.

import { markText } from "./marks.js";
import { fetchPart } from "./parts.js";

const AHEAD_PX = 2500;
const DROP_PX = 12000;
const NEAR_END_PX = 80;
const SETTLE_MS = 200;

const transcript = document.getElementById("transcript");
const toolbar = document.querySelector(".toolbar");
const position = document.getElementById("position");
const pageSize = Number(transcript.dataset.pageSize);
const firstOf = (page) => Number(page.dataset.first);
let total = Number(transcript.firstElementChild.dataset.total);
let hasGrown = false;
let isBusy = false;
let hasMoved = false;
let settleTimer;

const isAtEnd = () => innerHeight + scrollY > document.documentElement.scrollHeight - NEAR_END_PX;
const holdsEnd = () => firstOf(transcript.lastElementChild) + pageSize > total;

function topRecord() {
  const edge = toolbar.getBoundingClientRect().bottom;
  const page = [...transcript.children].find((each) => each.getBoundingClientRect().bottom > edge);
  const records = [...(page?.querySelectorAll(".block > .record") ?? [])];
  return records.find((record) => record.getBoundingClientRect().bottom > edge) ?? records.at(-1);
}

// Changes the document, and leaves what is being read where it is on the screen.
function inPlace(change) {
  const anchor = topRecord();
  const before = anchor?.getBoundingClientRect().top;
  const focused = document.activeElement;
  const focusedRecord = focused.closest(".record")?.id;
  change();
  const after = document.getElementById(anchor?.id)?.getBoundingClientRect().top;
  if (after !== undefined && after !== before) scrollBy(0, after - before);
  if (!focused.isConnected) focusOn(document.getElementById(focusedRecord));
}

function focusOn(record) {
  const item = record?.closest(".block").querySelector("[data-item]");
  item?.focus({ preventScroll: true });
}

async function fetchPage(number) {
  const html = await fetchPart(`${transcript.dataset.pages}&at=${number}`);
  if (html === null) return null;
  const template = document.createElement("template");
  template.innerHTML = html;
  const page = template.content.firstElementChild;
  total = Number(page.dataset.total);
  document.getElementById("total").textContent = total.toLocaleString("en");
  return page;
}

// Fetches a page that is shown anew. What the reader has unfolded stays so, and a citation stays marked.
async function refresh(old) {
  const page = await fetchPage(firstOf(old));
  if (!page) return;
  for (const record of old.querySelectorAll(".record")) {
    const twin = page.querySelector(`#${record.id}`);
    const step = record.querySelector(":scope > details");
    if (step) twin?.querySelector(":scope > details")?.toggleAttribute("open", step.open);
    const isSameText = twin?.querySelector(".cite").href === record.querySelector(".cite").href;
    if (isSameText && record.hasAttribute("data-cited")) twin.toggleAttribute("data-cited", true);
  }
  inPlace(() => old.replaceWith(page));
}

async function catchUp() {
  const wasAtEnd = holdsEnd() && isAtEnd();
  const scrolledBefore = scrollY;
  // The reader may scroll up while the pages are on their way.
  const follows = () => wasAtEnd && scrollY > scrolledBefore - NEAR_END_PX;
  // A result may belong to a call on the page before.
  for (const page of [...transcript.children].slice(-2)) await refresh(page);
  while (follows() && !holdsEnd() && (await extend(transcript.lastElementChild, "after")));
  if (follows()) scrollTo(0, document.documentElement.scrollHeight);
}

// Adds the page on one side of another. Returns whether there was one.
async function extend(neighbour, side) {
  const wanted = firstOf(neighbour) + (side === "after" ? pageSize : -pageSize);
  const page = await fetchPage(wanted);
  if (!page || firstOf(page) !== wanted) return false;
  inPlace(() => neighbour[side](page));
  return true;
}

// Does the one thing that the screen needs most. Returns whether it did any.
async function step() {
  const first = transcript.firstElementChild;
  const last = transcript.lastElementChild;
  if (hasGrown) {
    hasGrown = false;
    await catchUp();
  } else if (!holdsEnd() && last.getBoundingClientRect().bottom < innerHeight + AHEAD_PX) {
    return extend(last, "after");
  } else if (firstOf(first) > 1 && first.getBoundingClientRect().top > -AHEAD_PX) {
    return extend(first, "before");
  } else if (first !== last && first.getBoundingClientRect().bottom < -DROP_PX) {
    inPlace(() => first.remove());
  } else if (first !== last && last.getBoundingClientRect().top > innerHeight + DROP_PX) {
    last.remove();
  } else {
    return false;
  }
  return true;
}

async function keepUp() {
  if (isBusy) return;
  isBusy = true;
  try {
    while (await step());
  } finally {
    isBusy = false;
  }
}

// Puts the place in the address, for Back and for bookmarks. The address of a citation stays as it is.
function notePlace() {
  const number = topRecord()?.dataset.number;
  if (!number || !hasMoved) return;
  if (document.activeElement !== position) position.value = number;
  const place = holdsEnd() && isAtEnd() && scrollY > 0 ? "end" : number;
  if (location.pathname !== "/open") history.replaceState(null, "", `${transcript.dataset.address}&at=${place}`);
}

function showTarget() {
  const address = new URLSearchParams(location.search);
  const cited = transcript.querySelector("[data-cited]");
  const target = cited ?? transcript.querySelector(`[data-number="${transcript.dataset.target}"]`);
  if (!target) return;
  if (address.get("at") === "end") return scrollTo(0, document.documentElement.scrollHeight);
  target.closest("details")?.toggleAttribute("open", true);
  focusOn(target);
  const found = cited && markText(cited, address.get("mark"));
  const top = target.getBoundingClientRect().top;
  const room = toolbar.offsetHeight + (cited ? 80 : 4);
  const isFarDown = found && found.getBoundingClientRect().bottom - top > innerHeight - 2 * room;
  scrollBy(0, isFarDown ? found.getBoundingClientRect().top - innerHeight / 2 : top - room);
}

history.scrollRestoration = "manual";
showTarget();
// The target may be too near its page's end to be scrolled to before the next page is there.
keepUp().then(() => hasMoved || showTarget());

for (const kind of ["wheel", "touchmove", "keydown", "pointerdown"]) {
  addEventListener(kind, () => (hasMoved = true), { passive: true });
}

addEventListener("scroll", () => {
  keepUp();
  clearTimeout(settleTimer);
  settleTimer = setTimeout(notePlace, SETTLE_MS);
});

transcript.addEventListener("stream:grown", () => {
  hasGrown = true;
  keepUp();
});
