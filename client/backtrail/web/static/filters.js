// The filter bar of templates/parts/filters.html.

// Returns the address that a form leads to, without its empty fields.
export function addressOf(form) {
  const fields = [...new FormData(form)].filter(([, value]) => value !== "");
  const path = form.getAttribute("action");
  return fields.length ? `${path}?${new URLSearchParams(fields)}` : path;
}

// Suggestions cost a call, so they are fetched when a field is first approached.
async function suggest(event) {
  const list = event.target.closest?.(".filter")?.querySelector("input")?.list;
  const address = list?.dataset.suggestions;
  if (!address) return;
  delete list.dataset.suggestions;
  const response = await fetch(address).catch(() => null);
  if (response?.ok) list.replaceChildren(...(await response.json()).map(({ value, label }) => new Option(label, value)));
  else list.dataset.suggestions = address;
}

document.addEventListener("focusin", suggest);
document.addEventListener("pointerover", suggest);

for (const form of document.querySelectorAll("form[data-submit-on-change]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(addressOf(form));
  });
  // Typing waits for Enter, so that Tab can go on to the next field. A choice from a list applies at once.
  form.addEventListener("input", (event) => {
    const isChoice = !event.inputType || event.inputType === "insertReplacementText";
    if (isChoice && event.target.closest("input[list], select, [type=checkbox], [type=radio]")) form.requestSubmit();
  });
}
