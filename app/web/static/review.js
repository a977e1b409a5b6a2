// A reader agrees with a result or corrects it. Each review joins the log; none is ever changed.

import { post } from "./api.js";
import { field, form, html, select } from "./dom.js";
import * as words from "./words.js";

export function reviewPanel(result) {
  const labels = new Set([...Object.keys(result.probabilities), "tumor", "inconclusive"]);
  labels.delete(result.label);
  const correction = select({ required: true, "aria-label": "Correct it to" },
    [["", "Correct it to…"], ...[...labels].map((label) => [label, words.label(label)])]);
  const note = html("textarea", {
    rows: 2,
    maxlength: 2000,
    placeholder: "Optional. It is kept for good, so leave out patient details.",
  });
  const failure = html("p", { class: "error", role: "alert" });
  const list = html("ul", { class: "reviews", "aria-live": "polite" }, (result.reviews ?? []).map(entry));
  // It looks like the other button, so that the page does not lean the reader towards the model.
  const agreement = html("button", { type: "button", click: agree }, "Agree");
  const allowAgreement = () => (agreement.disabled = Boolean(correction.value));
  const panel = form({ change: allowAgreement }, () => send(correction.value),
    field("Note", note),
    html("div", { class: "choices" }, agreement, correction, html("button", {}, "Correct")));
  let sending = false;

  function agree(event) {
    if (event.detail < 2) send(result.label); // a double click is one review
  }

  async function send(label) {
    if (sending) return;
    sending = true;
    failure.textContent = "";
    try {
      const content = { label, note: note.value.trim() || null };
      list.append(entry(await post(`v1/predictions/${result.id}/review`, content)));
      panel.reset();
      allowAgreement();
    } catch (error) {
      failure.textContent = `Not saved. ${error.message}`;
    }
    sending = false;
  }

  function entry(review) {
    const by = [review.key_name, words.time(review.created_at)].filter(Boolean).join(", ");
    return html("li", {},
      html("strong", {}, reviewSummary(result, review)),
      html("span", { class: "hint" }, by),
      review.note && html("p", { class: "note" }, review.note));
  }

  return html("section", { class: "review" }, html("h3", {}, "Your reading"), panel, failure, list);
}

export const reviewSummary = (result, { label }) =>
  label === result.label ? "Agreed" : `Corrected: ${words.label(label)}`;
