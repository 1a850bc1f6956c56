// Keys, selections and local times. Every page also works without this.
"use strict";

const isField = (element) => element.matches("input, textarea, select");

document.addEventListener("keydown", (event) => {
  // A key that is held down must not label one item after another.
  if (event.repeat || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (isField(event.target)) {
    const done = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey && event.target.name === "reason");
    if (done) {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  const target = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!target) return;
  event.preventDefault();
  if (isField(target)) target.focus();
  else target.click();
});

// Otherwise the next key would go to the list, and not to a label.
document.addEventListener("change", (event) => {
  if (event.target.matches(".bench select") && !event.target.matches(":focus-visible")) event.target.blur();
});

function takeSelection() {
  const selection = getSelection();
  if (selection.isCollapsed) return;
  const range = selection.getRangeAt(0).cloneRange();
  const holder = range.startContainer.parentElement.closest("[data-span]");
  if (!holder) return;
  if (!holder.contains(range.endContainer)) range.setEnd(holder, holder.childNodes.length);
  const before = new Range();
  before.setStart(holder, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const fields = holder.closest("form").elements;
  const kind = holder.dataset.span;
  fields[kind].value = range.toString();
  fields[`${kind}_at`].value = `${holder.dataset.source}:${[...before.toString()].length}`;
  CSS.highlights?.set(kind, new Highlight(range));
}

document.addEventListener("mouseup", takeSelection);
document.addEventListener("touchend", takeSelection);
document.addEventListener("input", (event) => CSS.highlights?.delete(event.target.name));

document.addEventListener("submit", (event) => {
  if (event.target.classList.contains("sent")) event.preventDefault();
  event.target.classList.add("sent");
  event.submitter?.classList.add("pressed");
});
addEventListener("pageshow", () => {
  for (const element of document.querySelectorAll(".sent, .pressed")) element.classList.remove("sent", "pressed");
});

document.querySelector("[data-back]")?.addEventListener("click", () => history.back());

// The server never sees a fragment, which holds the address of a case or a filter.
const destination = document.querySelector('[action="/login"] [name=next]');
if (destination && !destination.value.includes("#")) destination.value += location.hash;
document.querySelector(".account a[lang]").addEventListener("click", (event) => {
  event.currentTarget.hash = location.hash;
});

document.querySelector("[data-filters]")?.addEventListener("change", (event) => {
  if (event.target.type !== "search") event.currentTarget.submit();
});

const local = new Intl.DateTimeFormat(document.documentElement.lang, { dateStyle: "medium", timeStyle: "short" });
for (const time of document.querySelectorAll("time")) time.textContent = local.format(new Date(time.dateTime));
for (const option of document.querySelectorAll("option[data-time]")) {
  option.text = option.text.replace(/^.*? UTC/, local.format(new Date(option.dataset.time)));
}
