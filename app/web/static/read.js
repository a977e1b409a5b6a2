// The Read view: takes an exam, shows its progress, and then its result or its refusal.

import { classify } from "./api.js";
import { field, fill, html, select } from "./dom.js";
import { droppedFiles } from "./files.js";
import { caution, refusalNotice, resultPanel } from "./result.js";
import { count } from "./words.js";

export function readView(catalog) {
  const warning = html("div");
  const model = select({ change: warn }, catalog.models.map(({ name }) => [name, name]));
  const outcome = html("div");
  const element = html("section", { class: "read" },
    html("div", { class: "intake" },
      html("div", { class: "invitation" },
        html("h1", {}, "Drop a brain MRI here"),
        html("p", { class: "hint" },
          "One exam at a time: DICOM, PNG, JPEG or TIFF files, a zip or a folder. " +
          "The service logs its answer and keeps no pixels.")),
      html("div", { class: "choices" },
        picker("Choose files", { multiple: true }, read),
        picker("Choose a folder", { webkitdirectory: true }, read),
        html("button", { click: () => read(sample()) }, "Try the sample"),
        field("Model", model)),
      warning),
    outcome);
  let running = null;

  function warn() {
    fill(warning, {}, caution(catalog, model.value));
  }

  /** `gathering` is the files, or a promise of them. */
  async function read(gathering) {
    running?.abort();
    const { signal } = (running = new AbortController());
    const progress = progressPanel(cancel);
    // At once, so that an earlier verdict never stands beside a new exam.
    outcome.replaceChildren(progress.element);
    element.classList.add("started");
    try {
      const files = await gathering;
      if (!files.length) throw new Error("There are no files in that. Choose a folder of scans.");
      progress.update(files, 0);
      const onProgress = (share) => progress.update(files, share);
      const result = await classify(files, model.value, { onProgress, signal });
      outcome.replaceChildren(resultPanel(result, catalog, describe(files)));
      outcome.querySelector(".viewer [tabindex]")?.focus({ preventScroll: true });
    } catch (error) {
      if (!signal.aborted) outcome.replaceChildren(refusalNotice(error.code, error.message));
    }
  }

  function cancel() {
    running.abort();
    outcome.replaceChildren();
    element.classList.remove("started");
  }

  model.value = catalog.default;
  warn();
  acceptDrops(read);
  return { element };
}

function picker(text, attributes, read) {
  function change() {
    read([...input.files]);
    input.value = ""; // so that the same files can be chosen again
  }
  const input = html("input", { type: "file", hidden: true, change, ...attributes });
  return html("span", {}, html("button", { click: () => input.click() }, text), input);
}

/** Anywhere on the page, since a file that is dropped and not taken replaces the page. */
function acceptDrops(read) {
  const highlight = (on) => document.body.classList.toggle("dragging", on);
  const ofFiles = (action) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    action(event.dataTransfer);
  };
  addEventListener("dragover", ofFiles(() => highlight(true)));
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", ofFiles((transfer) => {
    highlight(false);
    location.hash = "read";
    read(droppedFiles(transfer));
  }));
}

async function sample() {
  const response = await fetch("static/sample.png");
  return [new File([await response.blob()], "Sample image")];
}

const describe = (files) => (files.length === 1 ? files[0].name : count(files.length, "file"));

function progressPanel(cancel) {
  const status = html("p", { role: "status" }, "Finding the files…");
  const bar = html("progress", { "aria-label": "Progress" });
  return {
    element: html("div", { class: "progress" }, status, bar,
      html("button", { click: cancel }, "Cancel")),
    update(files, share) {
      const text = `${share < 1 ? "Sending" : "Analysing"} ${describe(files)}…`;
      if (status.textContent !== text) status.textContent = text;
      fill(bar, { value: share < 1 && share });
    },
  };
}
