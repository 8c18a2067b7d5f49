// Highlights the text that a search found. `::highlight(found)` styles it.

// Returns the range of the first occurrence, or undefined. Markdown and colours may split one over several nodes.
export function markText(element, text) {
  if (!text?.trim()) return undefined;
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let whole = "";
  while (walker.nextNode()) {
    if (walker.currentNode.parentElement.closest("summary, .cite")) continue;
    nodes.push({ node: walker.currentNode, start: whole.length });
    whole += walker.currentNode.data;
  }

  function pointAt(offset) {
    const { node, start } = nodes.findLast((each) => each.start <= offset);
    return [node, offset - start];
  }

  // A snippet is on one line, so any white space will do for its spaces.
  const pattern = text.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  const ranges = [...whole.matchAll(new RegExp(pattern, "gi"))].map((match) => {
    const range = new Range();
    range.setStart(...pointAt(match.index));
    range.setEnd(...pointAt(match.index + match[0].length));
    return range;
  });
  CSS.highlights?.set("found", new Highlight(...ranges));
  return ranges[0];
}
