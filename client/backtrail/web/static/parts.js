// Fetching a part of a page.

import { SERVER_GONE, showConnection } from "./notices.js";

// Returns the part's HTML. After a failure it tells the reader why, and returns null.
export async function fetchPart(address, signal) {
  try {
    const response = await fetch(address, { signal });
    const html = await response.text();
    // A failure is answered with a whole page, whose screen says what to do.
    const screen = new DOMParser().parseFromString(response.ok ? "" : html, "text/html").querySelector(".screen");
    showConnection(screen ? [...screen.querySelectorAll("h1, p:first-of-type")].map((each) => each.textContent).join(": ") : "");
    return response.ok && !screen ? html : null;
  } catch {
    if (!signal?.aborted) showConnection(SERVER_GONE);
    return null;
  }
}

// Fills an element that has `data-part`, for what would hold the rest of its page up.
export async function fill(element) {
  element.innerHTML = (await fetchPart(element.dataset.part)) ?? "";
}
