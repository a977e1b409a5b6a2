// The one kind of chart: shares with their intervals, against a dashed reference.

import { html, row, svg, table } from "./dom.js";
import { interval, percent, proportion } from "./words.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [300, 150, 36, 8, 128];
const CEILINGS = [0.02, 0.1, 0.2, 0.5, 1];

/** `names`, `shares` and `reference.shares` run side by side. */
export function shareChart({ title, summary, tone, names, shares, reference }) {
  const known = (list = []) => list.map((share, n) => ({ ...share, n })).filter(({ total }) => total);
  const [points, levels] = [known(shares), known(reference?.shares)];
  const highest = Math.max(...points.map(({ high }) => high), ...levels.map(proportion));
  const ceiling = points.length ? CEILINGS.find((limit) => limit >= highest) : 1;
  const step = (WIDTH - LEFT) / names.length;
  const x = (place) => LEFT + step * place;
  const y = (share) => BOTTOM - ((BOTTOM - TOP) * share) / ceiling;

  const grid = [0, ceiling / 2, ceiling].flatMap((share) => [
    svg("path", { class: "grid", d: `M${LEFT} ${y(share)}H${WIDTH}` }),
    svg("text", { x: LEFT - 5, y: y(share) + 3.5, "text-anchor": "end" }, percent(share)),
  ]);
  const middle = names.length >> 1;
  const ticks = [[0, 0, "start"], [middle, middle + 0.5, "middle"], [names.length - 1, names.length, "end"]]
    .map(([n, place, anchor]) =>
      svg("text", { x: x(place), y: HEIGHT - 5, "text-anchor": anchor }, names[n]));
  const steps = levels.map((level) => `${x(level.n)} ${y(proportion(level))}h${step}`);
  const marks = points.map((point) =>
    svg("g", { class: "point" },
      svg("title", {}, `${names[point.n]}: ${point.count} of ${point.total}, ${interval(point)}`),
      svg("path", {
        d: `M${x(point.n + 0.5)} ${y(point.low)}V${y(point.high)}`,
        "stroke-width": Math.min(0.6 * step, 8),
      }),
      svg("circle", { cx: x(point.n + 0.5), cy: y(proportion(point)), r: Math.min(0.35 * step, 2.6) })));

  const numbers = table(["", "Count", "Share (95% interval)", ...(reference ? [reference.name] : [])],
    html("tbody", {}, points.map((point) => row([
      names[point.n], `${point.count} of ${point.total}`, interval(point),
      ...(reference ? [percent(proportion(reference.shares[point.n]))] : []),
    ]))));
  return html("figure", { class: "chart", "data-finding": tone, "aria-label": title },
    html("figcaption", {}, html("h3", {}, title), html("p", { class: "hint" }, summary)),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}. ${summary}` },
      grid, ticks,
      steps.length > 0 && svg("path", { class: "reference", d: `M${steps.join("L")}` }),
      marks),
    html("details", {}, html("summary", {}, "Numbers"), html("div", { class: "scroll" }, numbers)));
}
