// One box at a time, whole and zoomed, with the keys and buttons that mark it.
"use strict";

const viewer = (() => {
  const dialog = byId("viewer");
  const byScore = (a, b) => (b.deciding ?? false) - (a.deciding ?? false) || b.score - a.score;
  const queue = data.tiles.filter((tile) => tile.tab === "false" && tile.open).sort(byScore);
  const waiting = (tiles) => tiles.filter((tile) => !marks.of(tile));
  const twinsOf = (tile) => waiting(queue).filter((other) =>
    other !== tile && tile.twins !== undefined && other.twins === tile.twins && other.run === tile.run);
  let list = [];
  let current = null;
  let onChange = () => {};

  function leftText() {
    const deciding = queue.filter((tile) => tile.deciding);
    const beyond = data.deciding - deciding.length;
    const left = waiting(deciding).length;
    const others = waiting(queue).length - left;
    const parts = [`${whole(left)} left that decide the result`];
    if (left && data.like_real) {
      const likeReal = waiting(deciding).filter((tile) => tile.rank <= data.like_real[tile.run][tile.class]);
      parts[0] += ` (${whole(likeReal.length)} with the score of a real object)`;
    }
    if (others) parts.push(`${whole(others)} others`);
    if (beyond > 0) parts.push(`${whole(beyond)} more in the next round`);
    const advice = marks.count && !left ? ` Download the marks, and run again with ${data.review.option}.` : "";
    return `${parts.join(", ")}.${advice}${marks.kept ? "" : " This browser cannot keep the marks: download them before you leave."}`;
  }

  function refresh() {
    byId("left").textContent = byId("viewer-left").textContent = leftText();
    byId("start").disabled = !waiting(queue).length;
    byId("download").disabled = !marks.count;
    byId("undo").disabled = !marks.canUndo;
  }

  function show(tile) {
    current = tile;
    const twins = twinsOf(tile);
    const run = data.runs.length > 1 ? ` (${data.runs[tile.tab === "fixed" ? 0 : tile.run]})` : "";
    byId("viewer-title").textContent = `${tile.class} ${tile.score ? tile.score.toFixed(3) : ""}${run} in ${tile.image}`;
    byId("views").replaceChildren(...view(tile, { named: true }), ...(tile.box ? view(tile, { zoomed: true, named: true }) : []));
    byId("viewer-text").textContent = [described(tile), TYPES[tile.type]?.[1], tile.nearest && "That label is drawn bold.",
      !isLabel(tile) && `Is it a real ${tile.class}?`].filter(Boolean).join(" · ");
    byId("twins").hidden = !twins.length;
    byId("with-twins").checked = false;
    byId("twins").querySelector("span").textContent = `Also mark ${twins.length} near-identical of this clip`;
    byId("twins").querySelector(".strip").replaceChildren(...twins.flatMap((twin) => view(twin, { zoomed: true })));
    byId("marking").hidden = isLabel(tile);
    for (const button of byId("marking").children) button.ariaPressed = button.value === marks.of(tile);
    refresh();
  }

  function open(tiles, tile) {
    list = tiles;
    show(tile);
    if (!dialog.open) dialog.showModal();
  }

  function mark(value) {
    if (isLabel(current)) return;
    marks.set([current, ...(byId("with-twins").checked ? twinsOf(current) : [])], value);
    const [next] = waiting(list.slice(list.indexOf(current) + 1));
    show(next ?? current);
    if (!next) {
      dialog.close();
      byId("download").focus();
    }
  }

  const step = (by) => show(list[list.indexOf(current) + by] ?? current);
  const undo = () => show(marks.undo() ?? current);
  const keys = {
    r: () => mark("real"), f: () => mark("false"), u: () => mark("unsure"), z: undo, backspace: undo,
    a: () => byId("with-twins").click(), arrowleft: () => step(-1), arrowright: () => step(1),
  };
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!dialog.open || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z") || !keys[key]) return;
    event.preventDefault();
    keys[key]();
  });
  for (const button of byId("marking").children) button.onclick = () => mark(button.value);
  byId("undo").onclick = undo;
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("close").onclick = () => dialog.close();
  dialog.onclick = ({ target }) => { if (target === dialog) dialog.close(); };
  dialog.onclose = () => {
    // Drawing the tiles again would take the focus from the one that has it.
    const place = [...byId("gallery").children].indexOf(document.activeElement);
    onChange();
    byId("gallery").children[place]?.focus();
  };
  byId("start").onclick = () => {
    // Among the boxes that decide the result, the picker's class comes first.
    const picked = (tile) => Boolean(tile.deciding) && tile.class === byId("class")?.value;
    const ordered = [...queue].sort((a, b) => picked(b) - picked(a));
    open(ordered, waiting(ordered)[0]);
  };
  byId("download").onclick = marks.download;
  refresh();
  return { open, whenClosed(callback) { onChange = callback; } };
})();
