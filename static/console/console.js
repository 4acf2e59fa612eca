// Small comforts, attached by data attributes.

function each(selector, enhance) {
  document.querySelectorAll(selector).forEach(enhance);
}

function markTheme() {
  const { theme } = document.documentElement.dataset;
  each("[data-sets-theme]", (button) => button.setAttribute("aria-pressed", button.dataset.setsTheme === theme));
}

markTheme();
each("[data-sets-theme]", (button) =>
  button.addEventListener("click", () => {
    document.documentElement.dataset.theme = button.dataset.setsTheme;
    localStorage.setItem("memoryhub-theme", button.dataset.setsTheme);
    markTheme();
  }),
);

each("[data-opens-menu]", (button) =>
  button.addEventListener("click", () =>
    button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") !== "true"),
  ),
);

each("[data-popup]", (popup) => {
  document.addEventListener("click", (event) => (popup.open &&= popup.contains(event.target)));
  popup.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    popup.open = false;
    popup.querySelector("summary").focus();
  });
});

each("[data-folds-when-narrow]", (details) => {
  const narrow = matchMedia("(max-width: 700px)");
  const fold = () => (details.open = !narrow.matches);
  narrow.addEventListener("change", fold);
  fold();
});

each("[data-omits-empty]", (form) =>
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  }),
);

each("[data-enter-submits]", (area) =>
  area.addEventListener("keydown", (event) => {
    // While Chinese is being composed, Enter picks the characters.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    area.form.requestSubmit();
  }),
);

each("[data-copies]", (button) => {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copies);
    // Over plain HTTP there is no clipboard to write to, so the text is selected instead.
    if (!navigator.clipboard) return getSelection().selectAllChildren(source);
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = button.dataset.done;
    setTimeout(() => (button.textContent = label), 1500);
  });
});

each("[data-suggest]", (input) => {
  const { workspace } = input.closest("[data-workspace]").dataset;
  let timer;
  async function suggest() {
    const q = input.value;
    const reply = await fetch(`${input.dataset.suggest}?${new URLSearchParams({ workspace, q })}`);
    const { ids } = await reply.json();
    if (q === input.value) input.list.replaceChildren(...ids.map((id) => new Option(id, id)));
  }
  input.addEventListener("focus", suggest);
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, 150);
  });
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea")) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});
