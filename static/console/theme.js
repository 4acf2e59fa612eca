// Loaded before the page is drawn, so that it never flashes in the other theme.
document.documentElement.dataset.theme = localStorage.getItem("memoryhub-theme") ?? "";
