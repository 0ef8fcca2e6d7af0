// A box on its picture, and the words for it.
"use strict";

const TYPES = {
  duplicate: ["duplicate", "A second box on an object that was already found."],
  localization: ["loose box", "It touches an object of its class, but fits it too poorly to count."],
  wrong_class: ["wrong class", "It fits an object of another class."],
  both: ["near another class", "It only touches an object of another class."],
  background: ["background", "It touches no label. If something is there, nobody labelled it."],
};
const isLabel = (tile) => ["missed", "lost", "gained"].includes(tile.tab);

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// The square that is shown: the whole image, or the box in its context.
function frame(tile, scene, zoomed) {
  const [, , width, height] = scene.picture.window;
  const [x1, y1, x2, y2] = zoomed && tile.box ? tile.detail?.window ?? tile.box : scene.picture.window;
  const context = zoomed && tile.box && !tile.detail ? 2.4 : 1;
  const side = Math.min(Math.max(context * Math.max(x2 - x1, y2 - y1), 64), Math.max(width, height));
  const start = (a, b, size) => (side > size ? (size - side) / 2 : Math.min(Math.max((a + b - side) / 2, 0), size - side));
  return { x: start(x1, x2, width), y: start(y1, y2, height), side };
}

function view(tile, { zoomed, named }) {
  const scene = data.scenes[tile.scene];
  if (!scene) return [];
  const { x, y, side } = frame(tile, scene, zoomed);
  const { src, window: [left, top, right, bottom] } = (zoomed && tile.detail) || scene.picture;
  const image = element("img", { src, alt: `${tile.class} in ${tile.image}` });
  const share = (length) => `${100 * length / side}%`;
  Object.assign(image.style, { left: share(left - x), top: share(top - y), width: share(right - left), height: share(bottom - top) });

  const outline = ([x1, y1, x2, y2], kind) => svg("rect", { x: x1, y: y1, width: x2 - x1, height: y2 - y1, class: kind });
  const size = side / 30;
  const name = ([x1, y1], text) => svg("text", { x: Math.max(x1, x) + size / 4, y: Math.max(y1, y) + size, "font-size": size }, text);
  const inSight = scene.labels.filter(([, [x1, y1, x2, y2]]) => x2 > x && y2 > y && x1 < x + side && y1 < y + side);
  const shapes = inSight.map(([, box, marked]) => outline(box, marked ? "marked" : "label"));
  if (tile.nearest) shapes.push(outline(tile.nearest, "nearest"));
  if (tile.box) shapes.push(outline(tile.box, isLabel(tile) ? "missed" : "prediction"));
  if (named) shapes.push(...inSight.map(([text, box, marked]) => name(box, text + (marked ? " (marked real)" : ""))));
  return [element("span", { className: "view" }, image, svg("svg", { viewBox: `${x} ${y} ${side} ${side}` }, ...shapes))];
}

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  const minutes = Math.floor(tenths / 600);
  const rest = `${String(minutes % 60).padStart(2, "0")}:${(tenths % 600 / 10).toFixed(1).padStart(4, "0")}`;
  return minutes < 60 ? rest : `${Math.floor(minutes / 60)}:${rest}`;
}

function described(tile) {
  if (tile.span) return tile.span.map(clock).join(" to ");
  if (tile.tab === "missed") return tile.score ? "found only at a lower conf" : "never found";
  const nearest = tile.nearest_class ? `: ${tile.nearest_class}, IoU ${tile.nearest_iou.toFixed(2)}` : "";
  return (TYPES[tile.type]?.[0] ?? "") + nearest;
}

// `list` holds the tiles that the viewer steps through from this one.
function tileButton(tile, list) {
  const mark = marks.of(tile);
  return element("button", { type: "button", className: "tile", title: tile.image, onclick: () => viewer.open(list, tile) },
    ...view(tile, { zoomed: !tile.span }),
    element("b", {}, element("span", {}, tile.class), element("span", {}, tile.score ? tile.score.toFixed(3) : "")),
    element("small", {}, tile.tab === "false" ? `#${tile.rank} ` : "", described(tile)),
    element("small", {}, tile.image.split("/").at(-1)),
    element("small", { className: "mark" }, mark ? `marked ${mark}` : ""));
}
