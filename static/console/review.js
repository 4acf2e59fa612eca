// The review inbox's keys, dialogs and selection. Keys are handled here in place of console.js, since they write.

const main = document.querySelector("main");
const all = (selector) => [...document.querySelectorAll(selector)];
const isLoading = () => main.ariaBusy === "true";
const setLoading = (loading) => (main.ariaBusy = String(loading));

addEventListener("pageshow", () => setLoading(false));
addEventListener("submit", (event) => {
  if (isLoading()) event.preventDefault();
  else if (event.target.method !== "dialog") setLoading(true);
});
main.addEventListener("click", (event) => {
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (event.target.closest("a[href]") && !opensElsewhere) setLoading(true);
});

for (const button of all("[data-opens]")) {
  button.addEventListener("click", () => {
    const dialog = document.getElementById(button.dataset.opens);
    dialog.showModal();
    dialog.querySelector(":is(input, textarea)[autofocus]")?.select();
  });
}
for (const button of all("[data-closes]")) button.addEventListener("click", () => button.closest("dialog").close());
document.querySelector("[data-starts-open]")?.showModal();

const boxes = all("[data-row] input[type=checkbox]");
const selectsAll = document.querySelector("[data-selects-all]");

function showSelection() {
  const selected = boxes.filter((box) => box.checked);
  selectsAll.checked = selected.length === boxes.length;
  selectsAll.indeterminate = selected.length > 0 && !selectsAll.checked;
  document.querySelector("[data-counts]").value = selected.length;
  const url = new URL(location);
  url.searchParams.delete("selected");
  for (const box of selected) url.searchParams.append("selected", box.dataset.id);
  history.replaceState(null, "", url);
}

if (selectsAll) {
  showSelection();
  selectsAll.form.addEventListener("change", ({ target }) => {
    if (target === selectsAll) for (const box of boxes) box.checked = selectsAll.checked;
    showSelection();
  });
}

function moveBy(step) {
  const rows = all("[data-row]");
  const place = rows.indexOf(document.activeElement.closest("[data-row]"));
  const row = rows[place < 0 ? 0 : place + step];
  row?.querySelector("a").focus();
  row?.scrollIntoView({ block: "nearest" });
}

function whileTyping(event) {
  const { target, key } = event;
  // While Chinese is being composed, Enter and Escape belong to the input method.
  if (event.isComposing) return;
  if (key === "Enter" && !event.shiftKey && target.dataset.enterPresses) {
    event.preventDefault();
    document.getElementById(target.dataset.enterPresses).click();
  } else if (key === "Escape" || (key === "Enter" && "enterLeaves" in target.dataset)) {
    target.blur();
  }
}

// What a key does here, or nothing if it is the browser's.
function actionFor({ key, target, repeat }) {
  const named = (attribute) => `[${attribute}="${CSS.escape(key)}"]`;
  const dialog = document.querySelector("dialog[open]");
  if (!dialog && selectsAll && (key === "j" || key === "k")) return () => moveBy(key === "j" ? 1 : -1);
  if (!dialog && key === " " && target.matches("[data-row] a")) {
    return () => target.closest("[data-row]").querySelector("input").click();
  }
  const control = dialog ? dialog.querySelector(named("data-dialog-key")) : document.querySelector(named("data-key"));
  if (!control?.getClientRects().length) return null;
  // A key that is held down must not decide item after item.
  if (repeat) return () => {};
  return () => (control.matches("input, textarea") ? control.focus() : control.click());
}

addEventListener(
  "keydown",
  (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.length === 1) event.stopPropagation();
    // Escape stops the browser from loading, too.
    if (event.key === "Escape") setLoading(false);
    if (isLoading()) return;
    if (event.target.matches("input:not([type=checkbox]), select, textarea")) return whileTyping(event);
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  },
  { capture: true },
);
