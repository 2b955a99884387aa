const MIN_RELIABLE_ROWS = 5;
const MAX_STATE_COLUMNS = 3;

// Users' text enters the page through textContent alone.
function appendElement(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

// An interval such as <5 or [5, 9) reads as a condition without an equals sign.
function formatCondition(name, state) {
  if (/^[<>]/.test(state)) return `${name} ${state}`;
  return `${name} ${/^[[(].*,.*[)\]]$/.test(state) ? "in" : "="} ${state}`;
}

function renderCard(panel, card) {
  appendElement(panel, "h3", card.name);
  const given = card.parents.length ? `given ${card.parents.join(", ")}` : "with no parents";
  const sparse = card.has_counts && card.rows.some((row) => row.count < MIN_RELIABLE_ROWS)
    ? `Hatched lines rest on fewer than ${MIN_RELIABLE_ROWS} rows.` : "";
  const links = appendElement(panel, "details");
  links.open = card.links.length <= 6;
  appendElement(links, "summary", `${card.links.length} link${card.links.length === 1 ? "" : "s"}`);
  const list = appendElement(links, "ul");
  for (const [link, strength, support] of card.links) {
    appendElement(list, "li", `${link} (strength ${strength}${support === "–" ? "" : `, support ${support}`})`);
  }
  appendElement(panel, "p", `Its probabilities in the best network, ${given}. ${card.remark} ${sparse}`, "aside");
  renderTable(appendElement(panel, "table"), card);
}

// Conditions share one cell, and so do many states, so the table never scrolls sideways.
function renderTable(table, card) {
  const hasStateColumns = card.states.length <= MAX_STATE_COLUMNS;
  const head = appendElement(appendElement(table, "thead"), "tr");
  if (card.parents.length) appendElement(head, "th", "Given", "given");
  const headings = hasStateColumns ? card.states.map((state) => formatCondition(card.name, state)) : [card.name];
  headings.forEach((text) => appendElement(head, "th", text, "number"));
  if (card.has_counts) appendElement(head, "th", "Rows", "number count");
  const body = appendElement(table, "tbody");
  for (const row of card.rows) {
    const isSparse = card.has_counts && row.count < MIN_RELIABLE_ROWS;
    const line = appendElement(body, "tr", "", isSparse ? "sparse" : "");
    if (card.parents.length) {
      const cell = appendElement(line, "td");
      row.given.forEach((state, index) => appendElement(cell, "div", formatCondition(card.parents[index], state)));
    }
    const shared = hasStateColumns ? null : appendElement(line, "td", "", "number");
    row.probabilities.forEach((probability, index) => {
      const percent = `${(100 * probability).toFixed(isSparse ? 0 : 1)}%`;
      const cell = shared
        ? appendElement(shared, "div", `${card.states[index]}: ${percent}`)
        : appendElement(line, "td", percent, "number");
      if (!isSparse) cell.style.background = `rgba(31, 102, 179, ${0.4 * probability})`;
    });
    if (card.has_counts) appendElement(line, "td", row.count ? row.count.toLocaleString("en") : "none", "number short");
  }
}
