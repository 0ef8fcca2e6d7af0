// What every page has. Users' text only ever enters it as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const whole = (count) => count.toLocaleString("en");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A browser may refuse to store anything for a local file.
const stored = {
  read(key) {
    try { return JSON.parse(localStorage.getItem(key)); } catch { return null; }
  },
  write(key, value) {
    try { localStorage.setItem(key, JSON.stringify(value)); return true; } catch { return false; }
  },
};

function sortBy(header) {
  const sign = header.ariaSort === "descending" ? 1 : -1;
  const [body] = header.closest("table").tBodies;
  const text = (row) => row.cells[header.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replace(/[,>]/g, ""));
  const order = header.classList.contains("text")
    ? (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true })
    : (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b));
  body.append(...[...body.rows].sort(order));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.replaceChildren(element("button", { type: "button", onclick: () => sortBy(header) }, header.textContent));
}
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => { each.open = true; }));
