// The report's charts. Every value was computed in Python; this only draws them.
"use strict";

const TITLES = {
  conf: "conf", fpr: "FPR", tpr: "TPR", fppi: "false positives per image",
  recall: "recall", precision: "precision",
};
const DASHES = [[], [7, 3], [2, 2], [9, 3, 2, 3]];

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#566370" });
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

function partOf(figures, metric) {
  return metric === "conf" ? figures : figures[["fpr", "tpr"].includes(metric) ? "images" : "boxes"];
}

function pairs(xs, ys, axisIsLog) {
  return xs.map((x, i) => ({ x, y: ys[i] }))
    .filter(({ x, y }) => x !== null && y !== null && !(axisIsLog && x <= 0));
}

function axis(metric, title = TITLES[metric]) {
  const percent = { callback: (value) => `${+(100 * value).toPrecision(3)}%` };
  return {
    title: { display: true, text: title }, grid: { color: "#edf0f3" }, min: 0,
    ticks: { maxTicksLimit: 6, maxRotation: 0, ...(["conf", "fppi"].includes(metric) ? {} : percent) },
  };
}

function newChart(parent, title, scales, legend) {
  const canvas = element("canvas", { role: "img", ariaLabel: title });
  parent.append(element("figure", { className: "chart" }, element("figcaption", {}, title), element("div", {}, canvas)));
  return new Chart(canvas, {
    type: "scatter",
    options: {
      scales,
      elements: { point: { radius: 0, hitRadius: 5 }, line: { borderWidth: 2 } },
      plugins: {
        legend: { display: legend, onClick: null, labels: { boxHeight: 1, filter: (item) => item.text } },
        tooltip: { filter: (item) => item.dataset.label },
      },
    },
  });
}

function metricChart(parent, title, x, y, data) {
  const log = x === "fppi";
  const scales = { x: { ...axis(x), max: 1 }, y: { ...axis(y), ...(["fpr", "fppi"].includes(y) ? {} : { max: 1 }) } };
  if (log) {
    const decades = (value) => (Number.isInteger(+Math.log10(value).toFixed(9)) ? value : null);
    scales.x = { ...axis(x), type: "logarithmic", min: undefined, ticks: { callback: decades, maxRotation: 0 } };
  }
  const budgeted = x in data.limits || y in data.limits;
  const chart = newChart(parent, title, scales, data.runs.length > 1 || budgeted);

  function runLayers(run, figures, number) {
    const colour = data.colours[number % data.colours.length];
    const source = x === "conf" ? { conf: run.grid.conf, ...partOf(run.grid, y) } : run.curve;
    const line = {
      label: data.runs.length > 1 ? data.runs[number] : "", data: pairs(source[x], source[y], log),
      showLine: true, borderColor: colour, borderDash: DASHES[number % DASHES.length], order: 1,
      stepped: x === "conf" ? false : y === "precision" ? "after" : "before",
    };
    const dot = {
      data: pairs([partOf(figures, x)[x]], [partOf(figures, y)[y]], log), clip: false,
      pointRadius: 6, backgroundColor: colour, borderColor: "#fff", pointBorderWidth: 2,
    };
    const intervals = x === "conf" ? source[`${y}_interval`] : [];
    const edge = (side) => ({
      data: pairs(source[x], source[x].map((_, i) => intervals[i]?.[side] ?? null)),
      showLine: true, borderWidth: 0, order: 2, backgroundColor: `${colour}22`, fill: side ? "-1" : false,
    });
    return [line, dot, edge(0), edge(1)];
  }

  return (target, figures) => {
    const layers = target.runs.flatMap((run, number) => runLayers(run, figures[number], number));
    chart.canvas.parentNode.classList.toggle("undefined", layers.every((layer) => !layer.data.length));
    const xs = log ? layers.flatMap((layer) => layer.data.map((point) => point.x)) : [0, 1];
    const budget = { label: "budget", showLine: true, borderColor: "#17212b", borderWidth: 1, borderDash: [3, 3] };
    if (x in data.limits) layers.push({ ...budget, data: pairs([data.limits[x], data.limits[x]], [0, 1], log) });
    if (y in data.limits && xs.length) {
      layers.push({ ...budget, data: pairs([Math.min(...xs), Math.max(...xs)], [data.limits[y], data.limits[y]]) });
    }
    chart.data.datasets = layers;
    chart.update();
  };
}

// Gives a function that redraws every chart for a target and each run's current figures.
function makeCharts(parent, data, hasBoxes) {
  const charts = hasBoxes
    ? [["Precision against recall", "recall", "precision"], ["Recall against false positives", "fppi", "recall"],
       ["Image-level ROC", "fpr", "tpr"], ["FPR at each conf", "conf", "fpr"],
       ["False positives at each conf", "conf", "fppi"], ["Recall at each conf", "conf", "recall"]]
    : [["Image-level ROC", "fpr", "tpr"], ["FPR at each conf", "conf", "fpr"], ["TPR at each conf", "conf", "tpr"]];
  const redraws = charts.map((chart) => metricChart(parent, ...chart, data));
  return (target, figures) => redraws.forEach((redraw) => redraw(target, figures));
}

function drawCalibration(parent, { error, bins }, colour) {
  const scales = { x: { ...axis("conf", "mean score"), max: 1 }, y: { ...axis("precision"), max: 1 } };
  const title = `Calibration of all saved scores: error ${error === null ? "n/a" : error.toFixed(3)}`;
  const chart = newChart(parent, title, scales, true);
  chart.data.datasets = [
    { label: "observed", data: pairs(bins.map((bin) => bin.mean_score), bins.map((bin) => bin.precision)),
      showLine: true, borderColor: colour, backgroundColor: colour, pointRadius: 4, clip: false },
    { label: "calibrated", data: pairs([0, 1], [0, 1]), showLine: true, borderColor: "#9aa7b3", borderDash: [4, 4], borderWidth: 1 },
  ];
  chart.update();
}

// A chart keeps its size on screen unless it is told that the paper is narrower.
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => Object.values(Chart.instances).forEach((chart) => chart.resize()));
}
