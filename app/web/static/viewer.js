// Moves through a series by wheel, keys or pointer, with the heat map over each slice.

import { fill, html } from "./dom.js";
import { createScreen, emptyScreen } from "./screen.js";
import { createStrip } from "./strip.js";
import { probability, seriesName } from "./words.js";

const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: 10, PageUp: -10 };
const WHEEL_PX_PER_SLICE = 40;
// The service turns every DICOM slice to its plane's usual view. A picture has no known sides.
const SIDES = { axial: ["R", "L"], coronal: ["R", "L"], sagittal: ["A", "P"] };

export function createViewer(result) {
  const { viewer } = result;
  const screen = viewer ? createScreen() : emptyScreen();
  const strip = createStrip(go);
  const [title, position] = [html("span"), html("span", { class: "position" })];
  const heat = html("input", { type: "checkbox", checked: true, change: () => go(slice) });
  const sides = html("div", { class: "sides" });
  const slider = html("div", { role: "slider", tabindex: 0, "aria-label": "Slice", wheel },
    screen.element, viewer && sides, strip.element);
  const toKey = html("button", { click: () => go(series().key_slice) }, "Key slice");
  const hint = html("span", { class: "hint" }, "Each bar is a slice's score. Wheel or arrow keys move.");
  const element = html("div", { class: "viewer" },
    html("div", { class: "bar" }, title, position),
    slider,
    html("div", { class: "bar" },
      viewer?.has_heatmaps && html("label", { title: "Shortcut: H" }, heat, "Heat map"),
      viewer?.has_heatmaps === false && html("span", { class: "hint" }, "This model has no heat map."),
      hint, toKey));
  let [index, slice, wheeled] = [0, 0, 0];
  const series = () => result.series[index];

  function open(chosen) {
    index = chosen;
    title.textContent = seriesName(series());
    fill(sides, {}, (SIDES[series().plane] ?? []).map((side) => html("span", {}, side)));
    strip.draw(series());
    toKey.hidden = hint.hidden = series().slices.length === 1;
    go(series().key_slice);
  }

  function go(wanted) {
    const { slices, key_slice } = series();
    slice = Math.max(0, Math.min(slices.length - 1, wanted));
    const score = slices[slice].tumor_probability;
    position.textContent = [
      slices.length > 1 && `${slice === key_slice ? "Key slice" : "Slice"} ${slice + 1} of ${slices.length}`,
      score != null && `Score ${probability(score)}`,
    ].filter(Boolean).join(" · ");
    fill(slider, {
      "aria-valuemin": 1,
      "aria-valuemax": slices.length,
      "aria-valuenow": slice + 1,
      "aria-valuetext": position.textContent,
    });
    strip.mark(slice);
    if (viewer) screen.show(viewer.series[index][slice], heat.checked);
  }

  function wheel(event) {
    if (event.ctrlKey || series().slices.length === 1) return;
    event.preventDefault();
    // A notch of a wheel is one slice; a trackpad's small steps add up.
    wheeled += event.deltaMode ? event.deltaY * WHEEL_PX_PER_SLICE : event.deltaY;
    if (Math.abs(wheeled) < WHEEL_PX_PER_SLICE) return;
    go(slice + Math.sign(wheeled));
    wheeled = 0;
  }

  function onKey(event) {
    if (event.target.closest("form") || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
    const places = { Home: 0, End: Infinity, K: series().key_slice };
    if (key in STEPS) go(slice + STEPS[key]);
    else if (key in places) go(places[key]);
    else if (key === "H") heat.click();
    else return;
    event.preventDefault();
  }

  return { element, open, onKey };
}
