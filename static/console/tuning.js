// The tuning page follows its jobs, and asks before a draft is thrown away.

if (document.querySelector("[data-refreshes]")) {
  const timer = setInterval(() => {
    const reason = document.querySelector("textarea[name=reason]");
    if (document.hidden || (reason && (reason.value || reason === document.activeElement))) return;
    clearInterval(timer);
    location.replace(location.pathname + location.search);
  }, 2000);
}

for (const button of document.querySelectorAll("[data-confirms]")) {
  button.addEventListener("click", (event) => confirm(button.dataset.confirms) || event.preventDefault());
}
