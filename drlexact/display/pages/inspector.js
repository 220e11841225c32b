// Shows the chosen state beside the report, and marks the path to it in each picture.
// The data comes from inspection.py, and the helpers from tables.js.

const MOVES_SHOWN = 200;
const TARGETS_UNFOLDED = 4;

function svgElement(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** Lets a click in a picture choose the nearest state. Gives a function that marks a path. */
function choosablePicture(figure, choose) {
  const { x, y, radius } = JSON.parse(figure.querySelector(".spots").textContent);
  const svg = figure.querySelector("svg");
  const marks = svg.appendChild(svgElement("g", { class: "marks" }));
  const width = Math.min(3, Math.max(1.5, radius / 3));
  figure.classList.add("choosable");
  svg.addEventListener("click", (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    let nearest = null;
    let least = Math.max(1.5 * radius, 8);
    x.forEach((across, state) => {
      const distance = across === null ? Infinity : Math.hypot(across - point.x, y[state] - point.y);
      if (distance < least) [nearest, least] = [state, distance];
    });
    if (nearest !== null) choose(nearest);
  });
  return (states, chosen) => {
    const points = states.filter((state) => x[state] !== null).map((state) => `${x[state]},${y[state]}`);
    const line = { points: points.join(" "), "stroke-width": width, opacity: 0.65 };
    marks.replaceChildren(svgElement("polyline", line));
    if (x[chosen] === null) return;
    // The frame follows the border of a cell, so that it hides none of the marks within.
    const half = Math.max(radius, 6);
    const frame = { x: x[chosen] - half, y: y[chosen] - half, width: 2 * half, height: 2 * half, rx: half / 5 };
    marks.append(svgElement("rect", { ...frame, "stroke-width": width }));
  };
}

function startInspector(panel, model) {
  const pictures = [...document.querySelectorAll("figure:has(.spots)")].map((figure) =>
    choosablePicture(figure, (state) => open(state, figure)),
  );
  const range = (bounds, k) => Array.from({ length: bounds[k + 1] - bounds[k] }, (_, i) => bounds[k] + i);
  let opener = null; // The picture, or the button in a table, in which a state was last chosen.

  /** After a move `from` a state, one that has variables is named by those that have changed. */
  function link(state, from) {
    const name = model.states[state];
    if (!model.namesByChanges || from === undefined) return stateButton(name, state);
    const earlier = new Set(model.states[from].split(","));
    const changes = name.split(",").filter((part) => !earlier.has(part));
    return stateButton(changes.length ? `… ${changes.join(", ")}` : "the same state", state);
  }

  /** A rounded number opens to show its fraction, or its exact bounds. */
  function number(code) {
    const [text, fraction] = model.numbers[code];
    if (!text.startsWith("≈")) return text;
    const command = element("code", {}, "drlexact explain MODEL STATE ACTION --json");
    const whole = fraction
      ? element("code", {}, fraction)
      : element("p", {}, "Its digits are too many for the page. They are given by ", command, ".");
    return element("details", {}, element("summary", { title: "Show every digit" }, text), whole);
  }

  const textOf = (code) => model.numbers[code][0];

  /** For samples, each move also has its count. */
  function moveOf(state, row, entry) {
    const chance = textOf(model.chances[entry]) === "1" ? [] : [" with ", number(model.chances[entry])];
    const records = model.records ? textOf(model.records[row]) : "0";
    const seen = records === "0" ? "" : `: ${textOf(model.counts[entry])} of ${records} records`;
    return element("li", {}, "→ ", link(model.targets[entry], state), ...chance, seen);
  }

  function movesOf(state, row) {
    const entries = range(model.firstEntries, row);
    const moves = entries.map((entry) => moveOf(state, row, entry));
    const others = model.targetCounts[row] - entries.length;
    if (others) moves.push(element("li", {}, `and ${counted(others)} more, none of them likelier`));
    if (model.unseen && textOf(model.unseen[row]) !== "0") {
      moves.push(element("li", {}, "→ an unseen outcome with ", number(model.unseen[row])));
    }
    const list = element("ul", { className: "moves" }, ...moves);
    const summary = element("summary", {}, `${counted(model.targetCounts[row])} next states`);
    return entries.length > TARGETS_UNFOLDED ? element("details", {}, summary, list) : list;
  }

  /** The figures of an action wrap, so that any number of them fits a narrow panel. */
  function actionOf(state, row) {
    const [kind, label] = model.kindNames[model.kinds[row]];
    const name = element("b", {}, model.actions[model.rowActions[row]]);
    const figures = model.figures.map(([key, title]) =>
      element("div", {}, element("dt", {}, title), element("dd", {}, number(model[key][row]))),
    );
    return element(
      "div",
      { className: "action" },
      element("p", {}, name, ": ", element("span", { className: `kind-${kind.replace(" ", "-")}` }, label)),
      element("dl", {}, ...figures),
      model.targets ? movesOf(state, row) : "",
    );
  }

  function actionParts(state) {
    if (model.unknownStates.includes(state)) {
      return [element("p", {}, "No record leaves this state, so anything may follow.")];
    }
    return [
      element("h3", {}, "Its actions, each followed by the best play"),
      ...range(model.firstRows, state).map((row) => actionOf(state, row)),
    ];
  }

  /** The states on the way from the initial one, which comes first. */
  function pathTo(state, route) {
    const states = [state];
    while (route.sources[states.at(-1)] >= 0) states.push(route.sources[states.at(-1)]);
    return states.reverse();
  }

  function pathParts(state, routes, route, path) {
    if (state === model.start) return [element("p", {}, "This is the initial state.")];
    if (!route) return [element("p", {}, `No path ${model.scope ? "is proved to lead" : "leads"} here from the initial state.`)];
    const choices = routes.map((other) => {
      const choice = button(other.label, () => {
        choose(state, other.key);
        panel.querySelector('[aria-pressed="true"]').focus();
      });
      choice.setAttribute("aria-pressed", other === route);
      return choice;
    });
    const skipped = Math.max(0, path.length - 1 - MOVES_SHOWN);
    const moves = path.slice(skipped + 1).map((to) =>
      element("li", {}, `${model.actions[route.actions[to]]} → `, link(to, route.sources[to])),
    );
    return [
      element("h3", {}, "A shortest path from the initial state"),
      element("div", { className: "controls" }, ...choices),
      element("p", {}, skipped ? `After ${counted(skipped)} moves, from ` : "From ", link(path[skipped])),
      element("ol", { start: skipped + 1 }, ...moves),
    ];
  }

  function choose(state, preferredRoute) {
    const routes = model.routes.filter((route) => route.sources[state] >= 0);
    const route = routes.find(({ key }) => key === preferredRoute) ?? routes[0];
    const path = route ? pathTo(state, route) : [];
    pictures.forEach((mark) => mark(path, state));
    panel.replaceChildren(
      button("Close", close, { className: "close" }),
      element("h2", {}, "State ", ...breakable(model.states[state])),
      element("div", {}, `Best ${model.noun}: `, number(model.values[state])),
      model.deadEnds.includes(state) ? element("p", { className: "kind-trap" }, "A dead end: a run must fail.") : "",
      model.scope ? element("p", { className: "soft" }, model.scope) : "",
      ...actionParts(state),
      ...pathParts(state, routes, route, path),
      element("p", {}, element("a", { href: "#picture" }, "Go to the picture")),
      element("p", { className: "soft" }, "Choose another state in the picture or in a table."),
    );
  }

  /** Shows a state from the top of the panel, and keeps its mark or its row in sight. */
  function open(state, place) {
    opener = place;
    choose(state, place?.closest("#advisor") ? "advisor" : undefined);
    panel.classList.add("chosen");
    panel.focus({ preventScroll: true });
    panel.scrollTop = 0;
    (place?.querySelector(".marks rect") ?? place)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function close() {
    panel.classList.remove("chosen");
    (opener?.querySelector(".drawing") ?? opener)?.focus({ preventScroll: true });
  }

  document.addEventListener("click", ({ target }) => {
    if (target.dataset?.choose === undefined) return;
    const state = Number(target.dataset.choose);
    // A link in the panel leads away from the row that opened it, but not from the picture.
    if (panel.contains(target)) open(state, opener?.matches("figure") ? opener : null);
    else open(state, target);
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape" && panel.classList.contains("chosen")) close();
  });
  choose(model.start);
  panel.hidden = false; // On a narrow screen it still waits until a state is chosen.
}

document.addEventListener("DOMContentLoaded", () => {
  const data = document.getElementById("model");
  if (data) startInspector(document.getElementById("inspector"), JSON.parse(data.textContent));
});
