// Draws each [data-figure] with Plotly in the page's colours, and again when the theme changes.

const charts = [...document.querySelectorAll("[data-figure]")];
const AXIS = { automargin: true, fixedrange: true, zeroline: false, gridcolor: "var(--line)", linecolor: "var(--edge)" };
const LAYOUT = {
  paper_bgcolor: "transparent",
  plot_bgcolor: "transparent",
  margin: { t: 8, r: 16, b: 8, l: 8, pad: 6 },
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "var(--muted)" },
  hoverlabel: { bgcolor: "var(--surface)", bordercolor: "var(--edge)", font: { color: "var(--text)" } },
  colorway: ["var(--accent)", "var(--good)", "var(--warning)", "var(--bad)", "var(--muted)"],
  xaxis: AXIS,
  yaxis: AXIS,
};

// Plotly knows neither variables nor light-dark(), so the browser is asked what each comes to.
function withColours(json, chart) {
  return JSON.parse(json, (key, value) => {
    if (!/color/.test(key)) return value;
    const resolved = (colour) => {
      if (!/^var\(--[\w-]+\)$/.test(colour)) return colour;
      chart.style.color = colour;
      return getComputedStyle(chart).color;
    };
    return Array.isArray(value) ? value.map(resolved) : resolved(value);
  });
}

function draw(chart) {
  const { data, layout } = withColours(chart.dataset.figure, chart);
  const template = { layout: withColours(JSON.stringify(LAYOUT), chart) };
  Plotly.react(chart, data, { template, ...layout }, { displayModeBar: false, responsive: true });
}

// A layout's `meta.links` gives an address for each x.
function followLinks(chart) {
  const links = chart.layout.meta?.links;
  if (!links) return;
  chart.classList.add("linked");
  chart.on("plotly_click", ({ points }) => location.assign(links[points[0].x]));
}

const library = Object.assign(document.createElement("script"), { src: charts[0].dataset.library });
library.addEventListener("load", () => {
  const drawAll = () => charts.forEach(draw);
  new MutationObserver(drawAll).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  drawAll();
  charts.forEach(followLinks);
});
document.head.append(library);
