// The class picker, the slider and the counts that follow them.
"use strict";

const hasBoxes = "boxes" in data.targets[0].runs[0].point;
const PAGE = 18;
// A conf of null means each run's operating point.
const state = { target: data.targets[data.opening], conf: null, run: data.runs.length - 1, tab: "false", type: null, limit: PAGE };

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
    title: data.runs.length > 1 ? `${name} at conf ${figures.conf ?? "per class"}` : "",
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
    [fields[metric], fields[`${metric}_interval`] = ""] = figures[`${metric}_text`];
  }
  const panel = byId("run").content.cloneNode(true);
  for (const slot of panel.querySelectorAll("[data-field]")) {
    slot.textContent = fields[slot.dataset.field];
    slot.hidden = !slot.textContent;
  }
  return panel;
}

function drawControls(figures) {
  const confs = [...new Set(figures.map(({ conf }) => conf ?? "per class"))];
  const { status } = state.target.runs.at(-1);
  byId("class").selectedIndex = data.targets.indexOf(state.target);
  byId("conf").value = figures.at(-1).conf ?? 0.25;
  byId("conf-value").value = confs.join(" / ") + (figures.some((each) => each.below_floor) ? " (below the floor)" : "");
  byId("reset").disabled = state.conf === null;
  byId("status").textContent = !status ? "" : state.conf === null || status.lasting ? status.text : "Exploring: no guarantee";
  byId("status").className = status && !status.guaranteed ? "no" : "";
}

function update(changes) {
  Object.assign(state, { limit: PAGE }, changes);
  if (state.run === 0 && state.tab in CHANGES) state.tab = "false";
  const figures = state.target.runs.map(figuresOf);
  drawControls(figures);
  byId("counts").replaceChildren(...figures.map((each, run) => countsOf(each, data.runs[run])));
  redrawCharts(state.target, figures);
  drawGallery(state, figures[state.run]);
}

// The address keeps the class and the conf across a reload.
function remember() {
  const kept = { class: state.target.name ?? "", ...(state.conf === null ? {} : { conf: state.conf }) };
  history.replaceState(null, "", `#${new URLSearchParams(kept)}`);
}

function recalled() {
  const kept = new URLSearchParams(location.hash.slice(1));
  const target = data.targets.find(({ name }) => (name ?? "") === kept.get("class")) ?? state.target;
  const conf = parseFloat(kept.get("conf"));
  return { target, conf: target.runs[0].grid.conf.includes(conf) ? conf : null };
}

const redrawCharts = makeCharts(byId("charts"), data, hasBoxes);
drawCalibration(byId("calibration"), data.calibration, data.colours[0]);
byId("class").append(...data.targets.map(({ name }) => element("option", {}, name ?? "All classes")));
byId("conf").min = state.target.runs[0].grid.conf.at(-1);
if (hasBoxes) byId("types").append(...["", ...Object.keys(TYPES)].map((value) => element("button", { type: "button", value })));
if (data.runs.length > 1) {
  byId("run-picker").append(...data.runs.map((name, run) => element("option", { selected: run === state.run }, name)));
  byId("run-picker").onchange = ({ target }) => update({ run: target.selectedIndex });
}
byId("class").onchange = ({ target }) => { update({ target: data.targets[target.selectedIndex] }); remember(); };
byId("conf").oninput = ({ target }) => update({ conf: Math.round(100 * target.valueAsNumber) / 100 });
byId("conf").onchange = remember;
byId("reset").onclick = () => { update({ conf: null }); remember(); };
byId("more").onclick = () => {
  const first = state.limit;
  update({ limit: first + 2 * PAGE });
  byId("gallery").children[first].focus();
};
for (const button of byId("tabs").children) button.onclick = () => update({ tab: button.value });
for (const button of byId("types").children) button.onclick = () => update({ type: button.value || null });
viewer.whenClosed(() => update({ limit: state.limit }));
update(recalled());
