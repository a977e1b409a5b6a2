// One result: the viewer, and beside it the verdict and all that qualifies it.

import { fill, html, notice } from "./dom.js";
import { reviewPanel } from "./review.js";
import { createViewer } from "./viewer.js";
import * as words from "./words.js";

/** `result` comes from a classification, with its `viewer`, or from the log, without. */
export function resultPanel(result, catalog, source) {
  const viewer = createViewer(result);
  return html("div", { class: "result", keydown: viewer.onKey },
    html("div", { class: "verdict" }, verdict(result, source), caution(catalog, result.model.name)),
    viewer.element,
    html("div", { class: "details" },
      probabilities(result),
      seriesList(result, viewer.open),
      skippedList(result.skipped),
      reviewPanel(result),
      record(result)));
}

export function caution(catalog, name) {
  const text = catalog.models.find((model) => model.name === name)?.caution;
  return text ? html("p", { class: "caution" }, html("strong", {}, `Caution, ${name}: `), text) : null;
}

export const refusalNotice = (code, detail) =>
  notice(`Not analysed. ${words.refusal(code)}.`, detail,
    html("span", { class: "hint" }, "There is no result, so a tumour is not ruled out."));

export const findingTag = (finding, text) =>
  html("span", { class: "finding", "data-finding": finding }, text);

function verdict(result, source) {
  const limits = [
    result.series.every((series) => series.judged_as === "image") &&
      "Single images only: the rest of the head was not analysed.",
    "No other disease was looked for; priors not compared.",
  ];
  return html("div", { class: "conclusion", role: "alert", "data-finding": result.finding },
    html("p", { class: "source" }, source),
    html("h2", {}, words.verdict(result)),
    html("p", { class: "hint" }, limits.filter(Boolean).join(" ")));
}

function probabilities(result) {
  const bar = (name, value) =>
    html("li", {}, html("span", {}, name), html("meter", { value, "aria-hidden": "true" }),
      html("span", {}, words.probability(value)));
  const ranked = Object.entries(result.probabilities).sort((a, b) => b[1] - a[1]);
  return html("section", {},
    html("h3", {}, "Probabilities", result.tumor_probability != null &&
      html("span", {}, `Any tumour ${words.probability(result.tumor_probability)}`)),
    html("ul", { class: "probabilities" }, ranked.map(([name, p]) => bar(words.label(name), p))),
    result.label === "tumor" && !("tumor" in result.probabilities) &&
      html("p", { class: "hint" }, "The split between types cannot be relied on for this exam."));
}

function seriesList(result, open) {
  const buttons = result.series.map((series, index) =>
    html("button", { title: series.uid, click: () => choose(index) },
      html("span", {}, `${index + 1}. ${words.seriesName(series)}`),
      findingTag(series.finding, words.label(series.label)),
      series.reason && html("span", { class: "hint" }, words.capital(words.because(series.reason)))));
  function choose(index) {
    buttons.forEach((button, other) => fill(button, { "aria-pressed": String(other === index) }));
    open(index);
  }
  choose(result.key_series);
  return html("section", {}, html("h3", {}, "Series"), html("div", { class: "series" }, buttons));
}

function skippedList(skipped) {
  if (!skipped.length) return null;
  const files = new Map(); // by cause, since a disc can hold hundreds of stray files
  for (const entry of skipped) files.set(entry.detail, (files.get(entry.detail) ?? 0) + entry.files);
  return html("section", {},
    html("h3", {}, "Skipped"),
    html("ul", { class: "skipped" }, [...files].map(([detail, number]) =>
      html("li", {}, html("span", {}, words.capital(detail)),
        html("span", { class: "hint" }, words.count(number, "file"))))));
}

function record({ id, created_at, model, study_uid, replaces, viewer }) {
  const link = (to) => html("a", { href: `#record/${to}` }, to);
  return html("section", { class: "record" },
    viewer?.report && html("a", { class: "button", href: viewer.report, download: `${id}.dcm` },
      "Download the DICOM report"),
    html("p", { class: "hint" }, `Model ${model.name} ${model.version}, ${words.time(created_at)}`),
    study_uid && html("p", { class: "hint" }, `Study ${study_uid}`),
    html("p", { class: "hint" }, "Record ", link(id)),
    replaces && html("p", { class: "hint" }, "Replaces ", link(replaces)));
}
