// Disables the forms and links that lead where this role would be refused. The server is what refuses.

const { root, routes } = JSON.parse(document.getElementById("open-routes").textContent);
const notice = document.querySelector("[data-role-notice]");
const rules = routes.map(([route, reads, writes]) => ({
  pattern: new RegExp(`^${root}${route.replace(/<[^>]+>/g, "[^/]+")}$`),
  reads,
  writes,
}));

function refuses(address, deed) {
  const { pathname } = new URL(address ?? "", location.href);
  return rules.find(({ pattern }) => pattern.test(pathname))?.[deed] === false;
}

for (const link of document.querySelectorAll("main a[href]")) {
  if (!refuses(link.getAttribute("href"), "reads")) continue;
  if (link.matches(".button")) link.remove();
  else link.replaceWith(...link.childNodes);
}

for (const form of document.querySelectorAll('main form[method="post"]')) {
  // By attribute, since a field named "action" hides the form's property.
  const action = form.getAttribute("action");
  const controls = [...new Set([...form.elements, ...form.querySelectorAll("button")])];
  const buttons = controls.filter((control) => control.type === "submit" && control.form === form);
  const refused = buttons.filter((button) => refuses(button.getAttribute("formaction") ?? action, "writes"));
  if (!refused.length) continue;
  const openers = document.querySelectorAll(`[popovertarget="${form.closest("[popover]")?.id}"]`);
  for (const control of refused.length === buttons.length ? [...controls, ...openers] : refused) {
    control.disabled = true;
    control.title = notice.textContent;
  }
  notice.hidden = false;
}
