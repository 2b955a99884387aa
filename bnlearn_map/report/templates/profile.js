const profiles = JSON.parse(document.getElementById("profiles").textContent);

function renderNeighbour(list, [name, strength, support, via, sentence, measure, bars]) {
  const item = appendElement(list, "li");
  const heading = appendElement(item, "h3", name);
  const details = [`strength ${strength}`, support !== "–" && `support ${support}`, via && `through ${via}`];
  appendElement(heading, "span", details.filter(Boolean).join(" · "), "aside");
  appendElement(item, "p", sentence);
  const chart = appendElement(item, "div", "", "bars");
  chart.setAttribute("role", "group");
  chart.setAttribute("aria-label", `The ${measure}, by ${name}`);
  for (const [label, text, length] of bars) {
    appendElement(chart, "span", label);
    appendElement(appendElement(chart, "span", "", "track"), "span").style.width = `${100 * length}%`;
    appendElement(chart, "span", text, "number");
  }
}

function renderProfile(column) {
  const panel = document.getElementById("profile");
  panel.replaceChildren();
  if (!column) return;
  const [, overview, neighbours, omittedCount] = profiles.columns[column];
  appendElement(panel, "p", overview);
  const list = appendElement(panel, "ol");
  neighbours.forEach((neighbour) => renderNeighbour(list, neighbour));
  if (omittedCount) appendElement(panel, "p", `${omittedCount} weaker columns are left out.`, "aside");
  if (column === profiles.target && profiles.heldout) list.before(appendElement(panel, "p", profiles.heldout, "aside"));
  if (neighbours.length) {
    appendElement(panel, "p", "These columns are its Markov blanket, strongest first. Each chart is what the model expects given that column alone: an association, which need not be a cause.", "aside");
  }
}

document.getElementById("profile-column").addEventListener("change", ({ target }) => renderProfile(target.value));
renderProfile(document.getElementById("profile-column").value);
