// Telling the reader something without changing the page.

const TOAST_MS = 2000;
let toastTimer;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_MS);
}

// Shows why the page is out of date. An empty text takes that back.
export function showConnection(problem) {
  const element = document.getElementById("connection");
  if (element.textContent !== problem) element.textContent = problem;
  element.hidden = !problem;
}

export const SERVER_GONE = "This page is not up to date: “backtrail web” has stopped. Run it again, and open its link.";
