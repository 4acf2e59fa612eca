// Shows a skill's steps as rows of fields, and keeps the JSON that the form sends in step with them.

const editor = document.querySelector("[data-steps]");
const json = editor.querySelector("textarea");
const list = editor.querySelector("ol");
const part = (row, name) => row.querySelector(`[data-part="${name}"]`);
const fresh = (kind) => editor.querySelector(`template[data-${kind}]`).content.firstElementChild.cloneNode(true);
const placeholderFor = (name) => `{${name.replace(/[^\p{L}\p{N}_-]/gu, "_").replace(/^(?=[\p{N}-])/u, "_")}}`;
let keys = 0;

// A long id would lose its last digits as a number.
const exactly = (key, value, context) => (Math.abs(value) > 2 ** 53 && typeof value === "number" && context ? JSON.rawJSON(context.source) : value);

// Text that is JSON stands for its value, and any other for itself.
function read(text) {
  try {
    return JSON.parse(text, exactly);
  } catch {
    return text;
  }
}
const written = (value) => (value !== "" && read(value) === value && typeof value === "string" && !value.includes("\n") ? value : JSON.stringify(value));

function addArgument(step, name = "", value = placeholderFor(name), source = { origin: "user" }) {
  const row = step.querySelector("ul").appendChild(fresh("argument"));
  part(row, "name").value = name;
  part(row, "value").value = value === placeholderFor(name) ? "" : written(value);
  part(row, "field").value = source.field ?? "";
  // An earlier step is remembered by its key, which stays as steps are moved.
  row.dataset.source = source.origin === "step" ? list.children[source.step - 1]?.dataset.key : source.origin;
  return row;
}

function addStep({ tool = "", note = "", arguments: values = {}, sources = {} } = {}) {
  const step = list.appendChild(fresh("step"));
  step.dataset.key = keys++;
  part(step, "tool").value = tool;
  part(step, "note").value = note;
  for (const [name, value] of Object.entries(values)) addArgument(step, name, value, sources[name] ?? { origin: "fixed" });
  return step;
}

function offerSources(row, earlier) {
  const select = part(row, "source");
  select.length = 3;
  for (const [place, step] of earlier.entries()) {
    select.add(new Option(`${editor.dataset.stepLabel} ${place + 1}: ${part(step, "tool").value}`, step.dataset.key));
  }
  select.value = row.dataset.source;
  select.value ||= "agent";
}

function describe(step, earlier) {
  const described = { tool: part(step, "tool").value, note: part(step, "note").value, arguments: {}, sources: {} };
  for (const row of step.querySelectorAll(".argument")) {
    const [name, origin, value, field] = ["name", "source", "value", "field"].map((one) => part(row, one).value.trim());
    const number = earlier.findIndex((one) => one.dataset.key === origin) + 1;
    part(row, "field").hidden = !number;
    part(row, "value").hidden = origin !== "fixed" && !value && part(row, "value") !== document.activeElement;
    if (!name) continue;
    described.arguments[name] = origin === "fixed" || value ? read(value) : placeholderFor(name);
    if (origin !== "fixed") described.sources[name] = number ? { origin: "step", step: number, field } : { origin };
  }
  return described;
}

function update({ target } = {}) {
  const isChoice = target?.dataset.part === "source";
  if (isChoice) {
    const row = target.closest("li");
    if ([row.dataset.source, target.value].includes("fixed")) part(row, "value").value = "";
    row.dataset.source = target.value;
  }
  const steps = [...list.children];
  const described = steps.map((step, place) => {
    if (!isChoice) for (const row of step.querySelectorAll(".argument")) offerSources(row, steps.slice(0, place));
    return describe(step, steps.slice(0, place));
  });
  const isBlank = (step) => !step.tool.trim() && !step.note.trim() && !Object.keys(step.arguments).length;
  json.value = JSON.stringify(described.slice(0, described.findLastIndex((step) => !isBlank(step)) + 1));
}

const ACTIONS = {
  "add-step": () => part(addStep(), "tool").focus(),
  "add-argument": (row) => part(addArgument(row), "name").focus(),
  raise: (row) => row.previousElementSibling && row.after(row.previousElementSibling),
  lower: (row) => row.nextElementSibling && row.before(row.nextElementSibling),
  remove: (row) => {
    row.parentElement.nextElementSibling.focus();
    row.remove();
  },
};

const given = read(json.value || "[]");
// What is no list of steps stays as text, to be mended there.
if (Array.isArray(given) && given.every((step) => step?.constructor === Object)) {
  for (const step of given.length || json.value ? given : [{}]) addStep(step);
  json.hidden = true;
  list.nextElementSibling.hidden = false;
  update();
  editor.addEventListener("input", update);
  editor.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-does]");
    if (!button) return;
    ACTIONS[button.dataset.does](button.closest("li"));
    update();
  });
}

const whole = editor.closest("dialog, form");
whole.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) whole.querySelector("[data-saves]").click();
});
