// The porosity chart: one column per batch, one marker per scan, and the limit of each scan.
/** @import { MeasuredJob } from "./api.js" */
import { createSvgElement } from "./dom.js";

const WIDTH = 1000;
const HEIGHT = 280;
const MARGIN = { left: 52, right: 44, top: 12, bottom: 72 };
const PLOT_RIGHT = WIDTH - MARGIN.right;
const PLOT_BOTTOM = HEIGHT - MARGIN.bottom;
const MAX_BATCH_COUNT = 30;
const MAX_TICK_COUNT = 5;
const MIN_HORIZONTAL_LABEL_WIDTH = 110;
const MARKER_PATHS = {
  pass: "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  review: "m0-5l5 5l-5 5l-5-5z",
  fail: "m-4-4l8 8m0-8l-8 8",
};

/**
 * @param {MeasuredJob[]} jobs At least one, newest first.
 * @returns {SVGElement}
 */
export function createPorosityChart(jobs) {
  const batches = [...Map.groupBy(jobs, (job) => job.batch)]
    .slice(0, MAX_BATCH_COUNT)
    .map(([name, batchJobs]) => ({ name, jobs: batchJobs.toReversed() }))
    .sort((first, second) => Date.parse(first.jobs[0].created) - Date.parse(second.jobs[0].created));
  const porosities = batches.flatMap((batch) => batch.jobs.map((job) => job.porosity));
  const upperValues = porosities.flatMap((porosity) => [porosity.high_percent, porosity.limit_percent]);
  const maxPercent = Math.min(100, 1.05 * Math.max(0.1, ...upperValues));
  const tickStep = computeTickStep(maxPercent);
  const tickCount = Math.ceil(maxPercent / tickStep);
  /** @param {number} percent */
  const computeY = (percent) => PLOT_BOTTOM - (percent / (tickCount * tickStep)) * (PLOT_BOTTOM - MARGIN.top);

  const overLimitCount = porosities.filter((porosity) => porosity.percent > porosity.limit_percent).length;
  const svg = createSvgElement(null, "svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    role: "img",
    "aria-label": `Porosity of ${porosities.length} scans in ${batches.length} batches, ${overLimitCount} over the limit`,
  });
  for (let tickIndex = 0; tickIndex <= tickCount; tickIndex++) {
    const y = computeY(tickIndex * tickStep);
    const label = `${Number((tickIndex * tickStep).toPrecision(3))}%`;
    createSvgElement(svg, "path", { class: "grid", d: `M${MARGIN.left} ${y}H${PLOT_RIGHT}` });
    createSvgElement(svg, "text", { x: MARGIN.left - 6, y: y + 4, "text-anchor": "end" }, label);
  }

  const columnWidth = (PLOT_RIGHT - MARGIN.left) / batches.length;
  let limitPath = "";
  for (const [batchIndex, batch] of batches.entries()) {
    const left = MARGIN.left + batchIndex * columnWidth;
    if (batchIndex)
      createSvgElement(svg, "path", { class: "grid", d: `M${left} ${MARGIN.top}V${PLOT_BOTTOM}` });
    drawBatchLabel(svg, batch.name || "(no batch)", left + columnWidth / 2, columnWidth);
    const slotWidth = columnWidth / batch.jobs.length;
    for (const [jobIndex, job] of batch.jobs.entries()) {
      const { percent, low_percent, high_percent, limit_percent } = job.porosity;
      const x = left + (jobIndex + 0.5) * slotWidth;
      limitPath += `${limitPath ? "L" : "M"}${x - slotWidth / 2} ${computeY(limit_percent)}h${slotWidth}`;
      const intervalPath = `M${x} ${computeY(low_percent)}V${computeY(high_percent)}`;
      const markerPath = `M${x} ${computeY(percent)}${MARKER_PATHS[job.verdict]}`;
      const marker = createSvgElement(svg, "path", {
        class: `scan ${job.verdict}`,
        d: intervalPath + markerPath,
      });
      createSvgElement(
        marker,
        "title",
        {},
        `${job.part || job.name}: ${percent.toFixed(2)}%, ${job.verdict}`,
      );
    }
  }
  createSvgElement(svg, "path", { class: "limit", d: limitPath });
  const lastLimitY = computeY(porosities[porosities.length - 1].limit_percent);
  createSvgElement(svg, "text", { x: PLOT_RIGHT + 6, y: lastLimitY + 4 }, "limit");
  return svg;
}

/**
 * Choose 1, 2 or 5 times a power of ten, such that at most MAX_TICK_COUNT steps reach `maxValue`.
 * @param {number} maxValue
 */
function computeTickStep(maxValue) {
  const magnitude = 10 ** Math.floor(Math.log10(maxValue / MAX_TICK_COUNT));
  return ([1, 2, 5].find((factor) => maxValue / (factor * magnitude) <= MAX_TICK_COUNT) ?? 10) * magnitude;
}

/**
 * @param {SVGElement} svg
 * @param {string} name
 * @param {number} x The centre of the column.
 * @param {number} columnWidth
 */
function drawBatchLabel(svg, name, x, columnWidth) {
  const y = PLOT_BOTTOM + 16;
  const isRotated = columnWidth < MIN_HORIZONTAL_LABEL_WIDTH;
  const maxLength = isRotated ? 12 : Math.floor(columnWidth / 8);
  const characters = [...name];
  // Batch names differ at their start and end, so the middle is elided.
  const text =
    characters.length > maxLength
      ? [...characters.slice(0, maxLength / 3), "…", ...characters.slice(-maxLength / 1.6)].join("")
      : name;
  const label = createSvgElement(svg, "text", { x, y, "text-anchor": isRotated ? "end" : "middle" }, text);
  if (isRotated) label.setAttribute("transform", `rotate(-40 ${x} ${y})`);
  createSvgElement(label, "title", {}, name);
}
