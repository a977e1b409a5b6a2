// One exam from the log. This is where a result that came through a PACS gets its review.

import { get } from "./api.js";
import { html, notice } from "./dom.js";
import { refusalNotice, resultPanel } from "./result.js";
import { time } from "./words.js";

export function recordView(catalog) {
  const element = html("section");

  async function open(id) {
    const place = html("div"); // a slow answer for an earlier record lands off the page
    const back = html("a", { class: "back", href: "#history" }, "← History");
    element.replaceChildren(back, place);
    back.focus();
    try {
      const entry = await get(`v1/predictions/${encodeURIComponent(id || "none")}`);
      place.append(entry.kind === "refusal"
        ? refusalNotice(entry.code, entry.detail)
        : resultPanel(entry, catalog, `From the log, ${time(entry.created_at)}`));
    } catch (error) {
      place.append(notice("The record cannot be shown", error.message));
    }
  }

  return { element, open };
}
