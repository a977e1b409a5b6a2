// Draws one slice and its heat map.

import { fill, html, svg } from "./dom.js";

const GREY_TO_AMBER = "0 0 0 0 1  0 0 0 0 0.69  0 0 0 0 0  0.6 0 0 0 0"; // brightness is opacity

/** Its units are the picture's pixels, so that it scales to any space in one piece. */
export function createScreen() {
  const [picture, heatmap] = ["slice", "heatmap"].map((name) =>
    svg("image", { class: name, preserveAspectRatio: "none" }));
  const element = svg("svg", { class: "screen" },
    svg("filter", { id: "amber", "color-interpolation-filters": "sRGB" },
      svg("feColorMatrix", { values: GREY_TO_AMBER })),
    picture, fill(heatmap, { filter: "url(#amber)" }));
  let [asked, shown] = [0, 0];

  async function show({ image, heatmap: heat }, marked) {
    const turn = ++asked;
    const [{ width, height }] = await Promise.all([image, heat?.image].filter(Boolean).map(decode));
    if (turn < shown) return;
    shown = turn;
    fill(element, { viewBox: `0 0 ${width} ${height}` });
    fill(picture, { href: image, width, height });
    const [x, y, w, h] = (heat?.box ?? [0, 0, 0, 0]).map((share, n) => share * (n % 2 ? height : width));
    fill(heatmap, { href: heat?.image, x, y, width: w, height: h, display: !(marked && heat) && "none" });
  }

  return { element, show };
}

async function decode(src) {
  const image = html("img", { src });
  await image.decode();
  return image;
}

export const emptyScreen = () => ({
  element: html("p", { class: "screen empty" },
    "The log keeps no pixels. To see this exam, open it in your PACS or drop it here."),
});
