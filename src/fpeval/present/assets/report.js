// The report's controls, counts and gallery. Users' text only ever enters the page as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const hasBoxes = "boxes" in data.targets[0].runs[0].point;
const PAGE = 18;
// A conf of null means each run's operating point.
const state = { target: data.targets[0], conf: null, tab: "false", type: null, limit: PAGE };

const whole = (count) => count.toLocaleString("en");
const digits = (value, count) => value.toLocaleString("en", { maximumSignificantDigits: count });
const percent = (value) => (value > 0 && value < 0.001 ? digits(100 * value, 2) : (100 * value).toFixed(1));

function rowOf(columns, row) {
  return Object.fromEntries(Object.entries(columns).map(
    ([key, column]) => [key, Array.isArray(column) ? column[row] : rowOf(column, row)]));
}

function figuresOf(run) {
  return state.conf === null ? rowOf(run.point, 0) : rowOf(run.grid, run.grid.conf.indexOf(state.conf));
}

function countsOf(figures, name) {
  const { images, boxes } = figures;
  const total = images.tp + images.fp + images.tn + images.fn + images.excluded;
  const outOf = (part, rest, what) => `${whole(part)} of ${whole(part + rest)} ${what}`;
  const fields = {
    title: data.runs.length > 1 ? `${name} at conf ${figures.conf}` : "",
    fpr_count: outOf(images.fp, images.tn, "negatives alarm"),
    tpr_count: outOf(images.tp, images.fn, "positives alarm"),
    excluded: images.excluded ? `${whole(images.excluded)} excluded` : "",
  };
  for (const key of ["tp", "fp", "tn", "fn"]) fields[`image_${key}`] = whole(images[key]);
  if (boxes) {
    fields.fppi_count = `${whole(boxes.fp)} in ${whole(total)} images`;
    fields.recall_count = outOf(boxes.tp, boxes.fn, "objects found");
    fields.precision_count = outOf(boxes.tp, boxes.fp, "boxes");
  }
  for (const metric of boxes ? ["fpr", "fppi", "recall", "precision"] : ["fpr", "tpr"]) {
    const { [metric]: value, [`${metric}_interval`]: interval } = partOf(figures, metric);
    const show = metric === "fppi" ? (rate) => digits(rate, 3) : percent;
    fields[metric] = value === null ? "n/a" : show(value) + (metric === "fppi" ? "" : "%");
    fields[`${metric}_interval`] = interval ? `(${interval.map(show).join("–")})` : "";
  }
  const panel = byId("run").content.cloneNode(true);
  for (const slot of panel.querySelectorAll("[data-field]")) {
    slot.textContent = fields[slot.dataset.field];
    slot.hidden = !slot.textContent;
  }
  return panel;
}

function tile(tag, item) {
  let detail = (item.type ?? "").replace("_", " ");
  if (item.nearest_class) {
    detail += `${item.nearest_class === item.class ? "," : `: ${item.nearest_class},`} IoU ${item.nearest_iou.toFixed(2)}`;
  }
  if (item.tab === "missed") detail = item.score ? "found only at a lower conf" : "never found";
  return element(tag, { className: "tile", title: item.image },
    ...(item.picture ? [element("img", { src: item.picture, alt: `${item.class} in ${item.image}` })] : []),
    element("b", {}, element("span", {}, item.class), element("span", {}, item.score ? item.score.toFixed(3) : "")),
    element("small", {}, detail), element("small", {}, tag === "div" ? item.image : item.image.split("/").at(-1)));
}

function enlarge(item) {
  byId("enlarged").querySelector("div").replaceChildren(tile("div", item));
  byId("enlarged").showModal();
}

function drawGallery(figures) {
  const { tab, type, target } = state;
  const counts = figures.boxes ?? figures.images;
  const kept = (item) => Math.fround(item.score) > Math.fround(figures.conf ?? target.runs.at(-1).confs[item.class]);
  const belongs = { false: (item) => kept(item) && (!type || item.type === type), missed: (item) => !kept(item) }[tab];
  const items = data.gallery.filter((item) =>
    item.tab === tab && (target.name ?? item.class) === item.class && (!belongs || belongs(item)));
  const shown = items.slice(0, state.limit);
  byId("gallery").replaceChildren(...shown.map(
    (item) => Object.assign(tile("button", item), { type: "button", onclick: () => enlarge(item) })));
  byId("more").hidden = shown.length === items.length;
  const total = { false: type ? counts.fp_types[type] : counts.fp, missed: counts.fn }[tab];
  byId("shown").textContent = total === undefined
    ? `Showing ${shown.length}, at the confs of the headline.`
    : `Showing ${shown.length}${hasBoxes ? ` of ${whole(total)}` : ""}.`;

  for (const button of byId("tabs").children) button.ariaPressed = button.value === tab;
  byId("types").hidden = tab !== "false";
  for (const button of byId("types").children) {
    const count = button.value ? counts.fp_types[button.value] : counts.fp;
    button.textContent = `${button.value.replace("_", " ") || "all"} ${whole(count)}`;
    button.ariaPressed = button.value === (type ?? "");
  }
}

function update(changes) {
  Object.assign(state, { limit: PAGE }, changes);
  const figures = state.target.runs.map(figuresOf);
  const confs = [...new Set(figures.map(({ conf }) => conf ?? "per class"))];
  byId("conf").value = figures.at(-1).conf ?? 0.25;
  byId("conf-value").value = confs.join(" / ") + (figures.some((each) => each.below_floor) ? " (below the floor)" : "");
  byId("reset").disabled = state.conf === null;
  byId("counts").replaceChildren(...figures.map((each, run) => countsOf(each, data.runs[run])));
  redrawCharts(state.target, figures);
  drawGallery(figures.at(-1));
}

const redrawCharts = makeCharts(byId("charts"), data, hasBoxes);
drawCalibration(byId("calibration"), data.calibration, data.colours[0]);
byId("class").append(...data.targets.map(({ name }) => element("option", {}, name ?? "All classes")));
byId("conf").min = state.target.runs[0].grid.conf.at(-1);
if (hasBoxes) {
  const types = ["", ...Object.keys(state.target.runs[0].point.boxes.fp_types)];
  byId("types").append(...types.map((value) => element("button", { type: "button", value })));
}
byId("class").onchange = ({ target }) => update({ target: data.targets[target.selectedIndex] });
byId("conf").oninput = ({ target }) => update({ conf: Math.round(100 * target.valueAsNumber) / 100 });
byId("reset").onclick = () => update({ conf: null });
byId("more").onclick = () => update({ limit: state.limit + 2 * PAGE });
for (const button of byId("tabs").children) button.onclick = () => update({ tab: button.value });
for (const button of byId("types").children) button.onclick = () => update({ type: button.value || null });
byId("enlarged").onclick = ({ target }) => target === byId("enlarged") && target.close();
update({});
