// The review's marks: kept in the browser, and downloaded with the earlier ones as review.csv.
"use strict";

const marks = (() => {
  const key = `fpeval-marks-${data.review.key}`;
  const own = new Map(stored.read(key) ?? []);
  const history = [];
  const placeOf = (tile) => JSON.stringify([tile.image, tile.class, ...(tile.span ?? tile.box ?? [])]);
  let kept = true;

  function change(entries) {
    for (const [place, mark] of entries) {
      // The last mark on an object stands, so a changed one moves to the end.
      own.delete(place);
      if (mark) own.set(place, mark);
    }
    kept = stored.write(key, [...own]);
  }

  function cell(value) {
    if (typeof value === "number") return value;
    const text = /^ *[=+@\t\r-]/.test(value) ? `'${value}` : value;
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  }

  function download() {
    const rows = [data.review.header, ...data.review.earlier, ...[...own].map(([place, mark]) => [...JSON.parse(place), mark])];
    const file = new Blob(rows.map((row) => `${row.map(cell).join(",")}\n`), { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: "review.csv" }).click();
  }

  return {
    of: (tile) => (isLabel(tile) ? null : own.get(placeOf(tile)) ?? tile.mark),
    set(tiles, mark) {
      history.push({ tile: tiles[0], before: tiles.map((tile) => [placeOf(tile), own.get(placeOf(tile))]) });
      change(tiles.map((tile) => [placeOf(tile), mark]));
    },
    // Gives the tile whose mark was taken back.
    undo() {
      const last = history.pop();
      if (last) change(last.before);
      return last?.tile;
    },
    get canUndo() { return history.length > 0; },
    get count() { return own.size + data.review.earlier.length; },
    get kept() { return kept; },
    download,
  };
})();
