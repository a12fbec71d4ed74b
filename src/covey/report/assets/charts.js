const views = [];
const menu = document.querySelector(".key select");
let chosen = null;

// Highlights a cluster everywhere. Choosing it again, or choosing null, clears the highlight.
function choose(cluster) {
  chosen = cluster === chosen ? null : cluster;
  for (const view of views) view.signal("chosen", chosen).runAsync();
  for (const element of document.querySelectorAll("[data-cluster]")) {
    const other = chosen !== null && Number(element.dataset.cluster) !== chosen;
    element.classList.toggle("faded", other);
  }
  if (menu) menu.value = chosen ?? "";
}

function dragCut(view, element) {
  const slider = element.querySelector("input[name=cut]");
  element.style.touchAction = "pan-y pinch-zoom";
  const move = (event) => {
    const left = element.querySelector("svg").getBoundingClientRect().left;
    const x = event.clientX - left - view.padding().left - view.origin()[0];
    const height = view.scale("x").invert(x);
    view.signal("cut", Math.min(Math.max(height, slider.min), slider.max)).runAsync();
  };
  view.addEventListener("pointerdown", (event, item) => {
    if (!item?.datum?.grip) return;
    const drag = new AbortController();
    addEventListener("pointermove", move, { signal: drag.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => drag.abort(), { signal: drag.signal });
    }
  });
}

async function draw(element) {
  const spec = JSON.parse(element.querySelector("script").textContent);
  if (spec.width === "container" && spec.usermeta?.aspect) {
    spec.height = Math.min(480, spec.usermeta.aspect * element.clientWidth);
  }
  const { view } = await vegaEmbed(element, spec, { renderer: "svg", actions: false, tooltip: false });
  views.push(view);
  const hasCut = spec.params.some((param) => param.name === "cut");
  if (hasCut) dragCut(view, element);

  // Vega keeps each mark's item, with its datum and its tooltip, on the mark's SVG element.
  const svg = element.querySelector("svg");
  const contentOf = (mark) => mark.__data__?.tooltip;
  // The topmost layer comes first, so the keyboard reaches the centres before the rows.
  const layers = () => Array.from(svg.querySelectorAll(".role-mark")).reverse();
  const marks = () => layers().flatMap((layer) => Array.from(layer.children).filter(contentOf));
  // In a dendrogram a click is the end of a drag, which must not change the highlight.
  const pick = (mark) => hasCut || choose(mark?.__data__.datum.cluster ?? null);
  addTooltips(svg, marks, contentOf, pick);
  svg.ariaLabel = spec.description;
}

for (const element of document.querySelectorAll("[data-cluster]")) {
  element.addEventListener("click", () => choose(Number(element.dataset.cluster)));
}
menu?.addEventListener("change", () => choose(menu.value === "" ? null : Number(menu.value)));

for (const table of document.querySelectorAll("table.profiles")) {
  const heads = table.tHead.rows[0].cells;
  const contentOf = (cell) =>
    cell.dataset.spread !== undefined && {
      title: cell.parentElement.cells[0].firstChild.textContent,
      Segment: heads[cell.cellIndex].dataset.title,
      Figure: cell.textContent,
      Overall: cell.parentElement.cells[1].textContent,
      "Standard deviation": cell.dataset.spread || undefined,
    };
  const cells = () => Array.from(table.querySelectorAll("[data-spread]"));
  addTooltips(table, cells, contentOf, undefined, heads.length - 2);
}

// Many cards can be searched, and on screen only the first few show until all are asked for.
const search = document.querySelector("input[type=search]");
if (search) {
  const FIRST_CARDS = 24;
  const cards = Array.from(document.querySelectorAll(".card"));
  const more = document.querySelector("button.more");
  let most = FIRST_CARDS;
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = cards.filter((card) => words.every((word) => card.textContent.toLowerCase().includes(word)));
    const shown = new Set(search.value ? found : found.slice(0, most));
    for (const card of cards) card.classList.toggle("folded", !shown.has(card));
    more.hidden = shown.size === found.length;
    search.nextElementSibling.value = search.value ? `${found.length} of ${cards.length}` : "";
  };
  search.addEventListener("input", filter);
  more.addEventListener("click", () => {
    most = Infinity;
    filter();
  });
  filter();
}

// Drawn again at the paper's width, the charts keep their type size when printed.
for (const moment of ["beforeprint", "afterprint"]) {
  addEventListener(moment, () => {
    document.body.classList.toggle("paper", moment === "beforeprint");
    dispatchEvent(new Event("resize"));
  });
}

// In a notebook, the frame grows to fit the page.
if (window.frameElement) {
  new ResizeObserver(() => {
    frameElement.style.height = `${document.body.offsetHeight + 20}px`;
  }).observe(document.body);
}

Promise.all(Array.from(document.querySelectorAll(".chart"), draw)).then(() => {
  document.body.dataset.drawn = performance.now();
});
