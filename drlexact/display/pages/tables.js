// Makes each table of the report sortable and searchable, and shows its rows a page at a time.
"use strict";

const PAGE_ROWS = 50;
const LONG_TEXT = 24; // A cell with more characters may break anywhere, to leave room for the others.
const byName = new Intl.Collator("en", { numeric: true });
const wordsOf = (text) => text.split(/[\s,()]+/).filter(Boolean);
const counted = (count) => count.toLocaleString("en");

/** An element. Its children are nodes or strings, and a string is never read as HTML. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, text);
}

/** A name such as "x=1,y=2", in pieces between which a line may break. */
function breakable(name) {
  return name.split(/(?<=,)/).flatMap((piece, k) => (k ? [element("wbr", {}), piece] : [piece]));
}

/** A button that chooses a state. The inspector listens for it. */
function stateButton(name, state) {
  const made = element("button", { type: "button", className: "state" }, ...breakable(name));
  made.dataset.choose = state;
  return made;
}

/** The size of a text such as "≈0.25", "1/3" or "[0.1, 0.2]"; or null if it is no number. */
function leadingNumber(text) {
  const parts = /^[≈[]?(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?:\/(\d+))?(?:$|[ ,…%])/.exec(text);
  return parts && parts[1] / (parts[2] ?? 1);
}

/** Exact numbers have a rank, as their rounded text may not tell them apart. They come before text. */
function compareCells(left, right, direction) {
  if (left.rank && right.rank) return direction * (left.rank - right.rank);
  if (left.rank || right.rank) return left.rank ? -1 : 1;
  if ((left.size === null) !== (right.size === null)) return left.size === null ? 1 : -1;
  return direction * (left.size - right.size || byName.compare(left.text, right.text));
}

/** Whether a cell holds a quantity. Plain digits with no rank are a name, such as that of state 17. */
function isQuantity({ text, rank, size }) {
  return rank > 0 || (size !== null && !/^\d+$/.test(text));
}

/** A word may be anywhere in a name, but must begin a quantity: "17" does not find "0.2917". */
function holdsWord(cell, word) {
  if (!isQuantity(cell)) return cell.lowered.includes(word);
  return [cell.lowered, ...cell.lowered.split(/[ ≈[]+/)].some((number) => number.startsWith(word));
}

/** How well a row fits a query, from 0 for the best; or null if it lacks a word. */
function fitOf(cells, query, words) {
  if (!words.every((word) => cells.some((cell) => holdsWord(cell, word)))) return null;
  const whole = cells.filter((cell) => cell.lowered === query);
  if (whole.length) return whole.some((cell) => cell.isState) ? 0 : 1;
  const own = cells.flatMap((cell) => wordsOf(cell.lowered));
  return words.every((word) => own.includes(word)) ? 2 : 3;
}

/** Makes a row's states into buttons, and lets its long texts wrap. */
function layOut(row) {
  for (const cell of row.children) {
    const text = cell.textContent.trim();
    cell.classList.toggle("long", text.length > LONG_TEXT && !cell.dataset.rank);
    cell.replaceChildren(...(cell.dataset.state ? [stateButton(text, cell.dataset.state)] : breakable(text)));
  }
}

function enhanceTable(listing) {
  const body = listing.querySelector("tbody");
  const headers = [...listing.querySelectorAll("th")];
  const namesStates = headers.map((header) => /\bstate$/.test(header.textContent));
  const rows = Array.from(body.children, (node) => ({ node }));
  let sorted = rows;
  let matching = rows;
  let first = 0;

  const cellsOf = (row) =>
    (row.cells ??= Array.from(row.node.children, (cell, column) => {
      const [text, isState] = [cell.textContent.trim(), namesStates[column]];
      const size = isState ? null : leadingNumber(text);
      return { text, lowered: text.toLowerCase(), isState, rank: Number(cell.dataset.rank), size };
    }));

  const search = element("input", { type: "search", placeholder: "Search", oninput: filter });
  search.setAttribute("aria-label", `Search ${listing.querySelector(".scroll").getAttribute("aria-label")}`);
  const status = element("span", { className: "soft" });
  status.setAttribute("role", "status");
  const previous = button("Previous", () => show(first - PAGE_ROWS));
  const next = button("Next", () => show(first + PAGE_ROWS));

  function show(start, count = PAGE_ROWS) {
    first = start;
    const shown = matching.slice(first, first + count);
    body.replaceChildren();
    for (const row of shown) {
      if (!row.isLaidOut) layOut(row.node);
      row.isLaidOut = true;
      body.append(row.node);
    }
    listing.querySelector(".scroll").scrollTop = 0;
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= matching.length;
    previous.hidden = next.hidden = matching.length <= PAGE_ROWS;
    const range = `Rows ${counted(first + 1)} to ${counted(first + shown.length)}`;
    status.textContent = shown.length ? `${range} of ${counted(matching.length)}` : "No row matches";
  }

  /** The rows that fit best come first, however the table is sorted. */
  function filter() {
    const query = search.value.trim().toLowerCase();
    const words = wordsOf(query);
    matching = sorted;
    if (query) {
      for (const row of rows) row.fit = fitOf(cellsOf(row), query, words);
      matching = sorted.filter((row) => row.fit !== null).sort((a, b) => a.fit - b.fit);
    }
    show(0);
  }

  /** The first press puts the largest quantity or the first name on top, the second reverses that,
   *  and the third restores the original order. */
  function sort(header, column) {
    const orders = ["ascending", "descending"];
    if (rows.some((row) => isQuantity(cellsOf(row)[column]))) orders.reverse();
    const order = orders[orders.indexOf(header.getAttribute("aria-sort")) + 1];
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    sorted = rows;
    if (order) {
      const direction = order === "ascending" ? 1 : -1;
      header.setAttribute("aria-sort", order);
      sorted = [...rows].sort((a, b) => compareCells(cellsOf(a)[column], cellsOf(b)[column], direction));
    }
    filter();
  }

  headers.forEach((header, column) =>
    header.replaceChildren(button(header.textContent, () => sort(header, column))),
  );
  if (rows.length > 1) {
    const controls = element("div", { className: "controls" }, search, previous, next, status);
    listing.querySelector(".scroll").before(controls);
  }
  let firstOnScreen = 0;
  window.addEventListener("beforeprint", () => {
    firstOnScreen = first;
    show(0, Infinity);
  });
  window.addEventListener("afterprint", () => show(firstOnScreen));
  show(0);
}

document.documentElement.classList.add("scripted");
document.addEventListener("DOMContentLoaded", () =>
  document.querySelectorAll(".listing").forEach(enhanceTable),
);
