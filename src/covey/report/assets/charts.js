const views = [];
let chosen = null;

// Highlights a cluster everywhere. Choosing it again, or choosing null, clears the highlight.
function choose(cluster) {
  chosen = cluster === chosen ? null : cluster;
  for (const view of views) view.signal("chosen", chosen).runAsync();
  for (const element of document.querySelectorAll("[data-cluster]")) {
    const other = chosen !== null && Number(element.dataset.cluster) !== chosen;
    element.classList.toggle("faded", other);
  }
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
  const { view } = await vegaEmbed(element, spec, { renderer: "svg", actions: false });
  views.push(view);
  if (spec.params.some((param) => param.name === "cut")) dragCut(view, element);
  else view.addEventListener("click", (event, item) => choose(item?.datum?.cluster ?? null));
}

for (const element of document.querySelectorAll("[data-cluster]")) {
  element.addEventListener("click", () => choose(Number(element.dataset.cluster)));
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
