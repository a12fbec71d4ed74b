// One tooltip for every chart and table, by mouse, touch or keyboard.
const tooltip = document.body.appendChild(document.createElement("div"));
const cursor = document.body.appendChild(document.createElement("div"));
tooltip.id = "tooltip";
tooltip.role = "status";
cursor.id = "cursor";
const TOUCH_REACH = 24; // pixels

function hideTooltip() {
  tooltip.hidden = cursor.hidden = true;
}

// `content` has a title and then labelled values. `box` is the mark's place in the window.
function showTooltip({ title, ...lines }, box, ringed) {
  const text = (tag, words) => Object.assign(document.createElement(tag), { textContent: words });
  const list = document.createElement("dl");
  for (const [label, value] of Object.entries(lines)) {
    if (value !== undefined) list.append(text("dt", label), text("dd", value));
  }
  tooltip.replaceChildren(text("strong", title), list);
  tooltip.hidden = false;
  cursor.hidden = !ringed;
  const place = (element, left, top) => {
    element.style.left = `${left + scrollX}px`;
    element.style.top = `${top + scrollY}px`;
  };
  place(tooltip, 0, 0);
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const room = document.documentElement.clientWidth - width - 6;
  const left = Math.max(6, Math.min(box.left + box.width / 2 - width / 2, room));
  place(tooltip, left, box.top > height + 12 ? box.top - height - 8 : box.bottom + 8);
  place(cursor, box.left - 3, box.top - 3);
  Object.assign(cursor.style, { width: `${box.width + 6}px`, height: `${box.height + 6}px` });
}

function distance(mark, event) {
  const box = mark.getBoundingClientRect();
  const x = Math.max(box.left - event.clientX, 0, event.clientX - box.right);
  const y = Math.max(box.top - event.clientY, 0, event.clientY - box.bottom);
  return Math.hypot(x, y);
}

// `marks()` lists the elements that have a tooltip, and `contentOf` gives one's, if it has any.
// `pick` hears of each click, tap or Enter, with the mark or with undefined.
function addTooltips(element, marks, contentOf, pick = () => {}, rowLength = 1) {
  const show = (mark, ringed) => {
    if (mark) showTooltip(contentOf(mark), mark.getBoundingClientRect(), ringed);
    else hideTooltip();
  };
  const under = (event) => document.elementsFromPoint(event.clientX, event.clientY).find(contentOf);
  const near = (event) => {
    const reached = marks().map((mark) => [distance(mark, event), mark]);
    return reached.filter(([far]) => far <= TOUCH_REACH).sort(([a], [b]) => a - b)[0]?.[1];
  };
  let isTouch = false;
  let place = -1;

  element.tabIndex = 0;
  element.addEventListener("pointerdown", (event) => (isTouch = event.pointerType !== "mouse"));
  element.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse") show(under(event), false);
  });
  element.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hideTooltip());
  element.addEventListener("blur", hideTooltip);
  element.addEventListener("click", (event) => {
    const mark = under(event) ?? (isTouch ? near(event) : undefined);
    show(mark, isTouch);
    pick(mark);
  });
  element.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: rowLength, ArrowUp: -rowLength }[event.key];
    const listed = marks();
    if (event.key === "Escape") hideTooltip();
    if (event.key === "Enter") pick(listed[place]);
    if (!step || !listed.length) return;
    event.preventDefault();
    place = place < 0 ? 0 : (place + step + listed.length) % listed.length;
    listed[place].scrollIntoView({ block: "nearest", inline: "nearest" });
    show(listed[place], true);
  });
}

hideTooltip();
