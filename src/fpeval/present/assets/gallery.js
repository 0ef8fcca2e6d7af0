// The tiles of one class, run and tab, and how many there are beyond them.
"use strict";

const CHANGES = {
  new: "False positives that the baseline does not have.", fixed: "The baseline's false positives that are gone.",
  lost: "Objects that only the baseline finds.", gained: "Objects that only this run finds.",
};

function changeCount({ target, run }, tab) {
  const row = data.changes.find((each) => each.run === data.runs[run] && each.class === target.name);
  return row ? { ...row.false_positives, ...row.objects }[tab] : 0;
}

function tilesFor({ target, run, tab, type }, figures) {
  const kept = (tile) => Math.fround(tile.score ?? 0) > Math.fround(figures.conf ?? target.runs[run].confs[tile.class]);
  const belongs = { false: (tile) => kept(tile) && (!type || tile.type === type), missed: (tile) => !kept(tile) }[tab];
  const sign = tab === "missed" ? 1 : -1;
  return data.tiles
    .filter((tile) => tile.tab === tab && tile.run === run && (target.name ?? tile.class) === tile.class && (belongs?.(tile) ?? true))
    .sort((a, b) => sign * ((a.score ?? 0) - (b.score ?? 0)));
}

function shownText({ tab, target }, shown, held, total) {
  if (total === undefined) return `Showing ${shown}.`;
  const file = { false: "false_positives.csv lists those at the headline's conf", missed: "images.csv counts them" }[tab] ?? "changes.csv lists all";
  const rest = `The page holds the first ${whole(held)}${target.name ? "" : ", the top of each class"}; ${file}, and ${data.class_option} gives one class the whole page.`;
  return `Showing ${whole(shown)} of ${whole(total)}.${held < total ? ` ${rest}` : ""}`;
}

function drawGallery(state, figures) {
  const { tab, type, limit } = state;
  const counts = figures.boxes;
  const tiles = tilesFor(state, figures);
  const shown = tiles.slice(0, limit);
  byId("gallery").replaceChildren(...shown.map((tile) => tileButton(tile, tiles)));
  byId("more").hidden = shown.length === tiles.length;
  const total = tab in CHANGES ? changeCount(state, tab) : { false: type ? counts?.fp_types[type] : counts?.fp, missed: counts?.fn }[tab];
  byId("shown").textContent = shownText(state, shown.length, tiles.length, total);
  byId("explained").textContent = tab in CHANGES
    ? `${CHANGES[tab]} At the confs of the headline.` : (tab === "false" && TYPES[type]?.[1]) || "";

  for (const button of byId("tabs").children) {
    button.ariaPressed = button.value === tab;
    if (!(button.value in CHANGES)) continue;
    button.hidden = state.run === 0;
    button.textContent = `${button.value[0].toUpperCase()}${button.value.slice(1)} ${whole(changeCount(state, button.value))}`;
  }
  byId("types").hidden = tab !== "false";
  for (const button of byId("types").children) {
    button.textContent = `${TYPES[button.value]?.[0] ?? "all"} ${whole(button.value ? counts.fp_types[button.value] : counts.fp)}`;
    button.ariaPressed = button.value === (type ?? "");
  }
}
