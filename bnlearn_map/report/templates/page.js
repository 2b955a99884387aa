const getElement = (id) => document.getElementById(id);
const cards = JSON.parse(getElement("cards").textContent);
const pane = getElement("graph");
const panel = getElement("card");
const wideGraph = pane.querySelector("svg");
const narrowGraph = getElement("narrow-graph")?.content.querySelector("svg");
const graphs = [wideGraph, narrowGraph].filter(Boolean);
const phoneQuery = matchMedia("screen and (max-width: 800px)");
const MIN_READABLE_SCALE = 0.85;
const MAX_FIT_SCALE = 1.3;
const ARROW_STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
let graph = wideGraph;
let scale = 1;
let selected = ""; // a variable's index as text, or "" for none

const selectAll = (selector) => graphs.flatMap((svg) => [...svg.querySelectorAll(selector)]);
const findNode = (column) => graph.querySelector(`.node[data-column="${column}"]`);

// One node is in the tab order, so the panel is one Tab from it.
function setTabStop(column) {
  selectAll(".node").forEach((node) => node.setAttribute("tabindex", node.dataset.column === column ? 0 : -1));
}

function selectColumn(column) {
  selected = getElement("find").value = column;
  selectAll(".node").forEach((node) => node.classList.toggle("selected", node.dataset.column === column));
  for (const line of selectAll(".link")) {
    const isIncident = [line.dataset.source, line.dataset.target].includes(column);
    line.classList.toggle("selected", isIncident);
    if (isIncident) line.parentNode.querySelector(".node").before(line); // over the other lines
  }
  panel.replaceChildren();
  panel.scrollTo(0, 0);
  if (!column) {
    appendElement(panel, "p", "Click a column to see its table. Drag to move a zoomed graph.", "aside");
    return;
  }
  appendElement(panel, "button", "Close").addEventListener("click", closeCard);
  renderCard(panel, cards[column]);
  setTabStop(column);
  setScale(scale < MIN_READABLE_SCALE ? 1 : scale);
  revealSelection();
}

function closeCard() {
  const node = findNode(selected);
  selectColumn("");
  node?.focus({ preventScroll: true });
}

// On a phone the panel covers the lower half of the screen; elsewhere it is beside the graph.
function revealSelection() {
  const box = findNode(selected).getBoundingClientRect();
  const bottom = phoneQuery.matches ? innerHeight / 2 : innerHeight;
  if (!phoneQuery.matches) panel.scrollIntoView({ block: "nearest" });
  else if (box.top < 0 || box.bottom > bottom) scrollBy(0, box.top - bottom / 2);
}

function filterLinks() {
  // The top of the scale keeps every link whose support is shown as 100%.
  const percent = Number(getElement("support").value);
  const minSupport = Math.min(percent, 99.5) / 100;
  const rows = [...document.querySelectorAll("#links [data-support]")];
  for (const link of [...selectAll(".link"), ...rows]) {
    link.classList.toggle("below", Number(link.dataset.support) < minSupport);
  }
  const shown = rows.filter((row) => !row.classList.contains("below")).length;
  getElement("threshold").textContent = `${percent}%: ${shown} link${shown === 1 ? "" : "s"}`;
}

// The selected column stays in the centre; with none, the centre stays.
function setScale(requestedScale) {
  const x = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth;
  const y = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
  const { width, height } = graph.viewBox.baseVal;
  scale = Math.min(Math.max(requestedScale, computeFitScale() / 2), 3);
  graph.style.cssText = `width:${width * scale}px;height:${height * scale}px`;
  pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
  if (selected) {
    const [box, view] = [findNode(selected), pane].map((element) => element.getBoundingClientRect());
    pane.scrollBy((box.left + box.right - view.left - view.right) / 2, (box.top + box.bottom - view.top - view.bottom) / 2);
  }
}

function computeFitScale() {
  const { width, height } = graph.viewBox.baseVal;
  return Math.min((pane.offsetWidth - 4) / width, (pane.offsetHeight - 4) / height, MAX_FIT_SCALE);
}

// The graph takes the panel's space if it needs it, and else gives way to the narrow layout.
function layOutGraph() {
  const explorer = pane.parentElement;
  const getScale = (svg, fraction) => (fraction * explorer.clientWidth - 4) / svg.viewBox.baseVal.width;
  const next = narrowGraph && getScale(wideGraph, 1) < MIN_READABLE_SCALE ? narrowGraph : wideGraph;
  if (next !== graph) pane.replaceChildren((graph = next));
  const isLarge = phoneQuery.matches || getScale(graph, 0.6) < 1;
  explorer.classList.toggle("large", isLarge);
  const widthScale = Math.min(getScale(graph, isLarge ? 1 : 0.6), MAX_FIT_SCALE);
  const { height } = graph.viewBox.baseVal;
  const screenHeight = Math.max(innerHeight - 40, height * MIN_READABLE_SCALE);
  const paneHeight = Math.max(Math.min(height * widthScale, screenHeight) + 6, phoneQuery.matches ? 240 : 440);
  explorer.style.setProperty("--pane", `${Math.ceil(paneHeight)}px`);
  setScale(selected ? Math.max(computeFitScale(), MIN_READABLE_SCALE) : computeFitScale());
}

function handleNodeKey(event) {
  const { column } = event.currentTarget.dataset;
  if (event.key in ARROW_STEPS) {
    const columns = [...getElement("find").options].slice(1).map((option) => option.value);
    const next = columns.at((columns.indexOf(column) + ARROW_STEPS[event.key]) % columns.length);
    setTabStop(next);
    findNode(next).focus();
  } else if (["Enter", " "].includes(event.key)) {
    selectColumn(column);
  } else {
    return;
  }
  event.preventDefault();
}

for (const node of selectAll(".node")) {
  node.setAttribute("role", "button");
  node.addEventListener("click", () => selectColumn(selected === node.dataset.column ? "" : node.dataset.column));
  node.addEventListener("keydown", handleNodeKey);
}
pane.parentElement.addEventListener("keydown", (event) => event.key === "Escape" && closeCard());
getElement("find").addEventListener("change", ({ target }) => selectColumn(target.value));
pane.addEventListener("pointermove", (event) => {
  if (event.buttons === 1 && event.pointerType === "mouse") {
    pane.scrollBy(-event.movementX, -event.movementY);
  }
});
getElement("zoom-in").addEventListener("click", () => setScale(scale * 1.4));
getElement("zoom-out").addEventListener("click", () => setScale(scale / 1.4));
getElement("zoom-fit").addEventListener("click", () => setScale(computeFitScale()));
if (getElement("support")) {
  getElement("support").addEventListener("input", filterLinks);
  filterLinks();
}
// A phone's address bar changes only the height, which must not undo a zoom.
let windowWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== windowWidth) layOutGraph();
  windowWidth = innerWidth;
});
setTabStop(getElement("find").options[1].value);
selectColumn("");
layOutGraph();
