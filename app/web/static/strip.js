// Every slice's score, as a bar. Pointing at one goes to it.

import { fill, svg } from "./dom.js";

export function createStrip(go) {
  const bars = svg("path", { class: "scores" });
  const cursor = svg("path", { class: "cursor" });
  const element = svg("svg",
    { class: "strip", preserveAspectRatio: "none", pointerdown: grab, pointermove: point },
    bars, cursor);
  let count = 1;

  function grab(event) {
    element.setPointerCapture(event.pointerId);
    point(event);
  }

  function point(event) {
    if (!element.hasPointerCapture(event.pointerId)) return;
    const { left, width } = element.getBoundingClientRect();
    go(Math.floor(((event.clientX - left) / width) * count));
  }

  function draw({ slices }) {
    count = slices.length;
    const gap = count > 100 ? 0 : 0.06;
    const bar = ({ tumor_probability: score }, n) => // a score of nought still shows as a sliver
      `M${n + gap} 1v${-Math.max(score ?? 0, 0.02)}h${1 - 2 * gap}V1z`;
    fill(element, { viewBox: `0 0 ${count} 1`, hidden: count === 1 });
    fill(bars, { d: slices.map(bar).join("") });
  }

  return { element, draw, mark: (slice) => fill(cursor, { d: `M${slice + 0.5} 0v1` }) };
}
