// Keeps an element with `data-stream` up to date. The other end is streams.py.

import { SERVER_GONE, showConnection } from "./notices.js";

// Replaces an element's content. The focus stays on the element of the same id.
export function replaceContent(element, html) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  element.innerHTML = html;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export function follow(element) {
  let source;
  let isDaemonLost = false;

  function take(event) {
    const { name, value } = JSON.parse(event.data);
    isDaemonLost = name === "lost";
    showConnection(isDaemonLost ? `This page is not up to date, and keeps trying: ${value}` : "");
    if (name === "html") replaceContent(element, value);
    else if (name === "reload") location.reload();
    else element.dispatchEvent(new CustomEvent(`stream:${name}`, { detail: value }));
  }

  // A browser allows six connections to a host, so tabs in the background give theirs up.
  function connectIfVisible() {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(element.dataset.stream);
    source.onmessage = take;
    source.onerror = () => {
      if (!isDaemonLost) showConnection(SERVER_GONE);
      isDaemonLost = false;
    };
  }

  document.addEventListener("visibilitychange", connectIfVisible);
  addEventListener("beforeunload", () => source && (source.onerror = null));
  connectIfVisible();
}
