// The History view: the log, filtered, newest first.

import { get } from "./api.js";
import { field, fill, form, html, notice, row, select, table } from "./dom.js";
import { findingTag } from "./result.js";
import { reviewSummary } from "./review.js";
import * as words from "./words.js";

const FINDINGS = ["positive", "negative", "inconclusive", "refused"];
const COLUMNS = ["Time", "Finding", "Label", "Score", "Model", "Study", "Reader"];

export function historyView(catalog) {
  const choice = (name, values, text) =>
    select({ name }, [["", "Any"], ...[...new Set(values)].map((value) => [value, text(value)])]);
  const labels = [...catalog.models.flatMap((model) => model.classes), "tumor", "inconclusive"];
  const model = choice("model", catalog.models.map(({ name }) => name), String);
  const filters = form({ class: "filters", change: search }, search,
    field("Finding", choice("finding", FINDINGS, words.capital)),
    field("Label", choice("label", labels, words.label)),
    field("Model", model),
    field("From", html("input", { type: "date", name: "since", max: "9998-12-31" })),
    field("To", html("input", { type: "date", name: "until", max: "9998-12-31" })),
    field("Study UID", html("input", { type: "search", name: "study_uid", maxlength: 256 })),
    html("button", {}, "Search"));
  let opened = null;
  const rows = html("tbody", { click: (event) => (opened = event.target.hash) });
  const foot = html("div", { class: "foot" });
  const element = html("section", { class: "history" },
    html("h1", {}, "History"), filters, html("div", { class: "scroll" }, table(COLUMNS, rows)), foot);
  let latest = 0;

  function search() {
    load(query(filters));
  }

  async function load(wanted) {
    const turn = ++latest;
    const answer = await get("v1/predictions", wanted).catch((error) => ({ items: [], error }));
    if (turn !== latest) return;
    const added = answer.items.map(line);
    if (wanted.cursor) rows.append(...added);
    else rows.replaceChildren(...added);
    if (wanted.cursor) added[0]?.querySelector("a").focus();
    // A reader who works down the list comes back to the row that they left.
    else [...rows.querySelectorAll("a")].find((link) => link.hash === opened)?.focus();
    opened = null;
    answer.items.forEach((entry) => offer(model, entry.model.name));
    const older = () => load({ ...wanted, cursor: answer.next_cursor });
    fill(foot, {},
      answer.error ? notice("The log cannot be read", answer.error.message)
        : !rows.children.length && html("p", { class: "hint", role: "status" }, "No exam matches."),
      answer.next_cursor && html("button", { click: older }, "Show older"));
  }

  return { element, open: search };
}

/** Dates are whole days in the reader's own time zone, as the table's times are. */
function query(filters) {
  const filled = [...new FormData(filters)].map(([name, text]) => [name, text.trim()]);
  const wanted = Object.fromEntries(filled.filter(([, text]) => text));
  if (wanted.since) wanted.since = new Date(`${wanted.since}T00:00`).toISOString();
  if (wanted.until) wanted.until = new Date(`${wanted.until}T24:00`).toISOString();
  return wanted;
}

/** The log also holds models that are no longer loaded. */
function offer(choices, value) {
  if (![...choices.options].some((option) => option.value === value)) {
    choices.append(html("option", { value }, value));
  }
}

function line(entry) {
  const review = entry.reviews.at(-1);
  return row([
    html("a", { href: `#record/${entry.id}` }, words.time(entry.created_at)),
    findingTag(entry.finding, words.capital(entry.finding ?? "none")),
    entry.kind === "refusal" ? words.refusal(entry.code) : words.label(entry.label),
    entry.tumor_probability == null ? "" : words.probability(entry.tumor_probability),
    `${entry.model.name} ${entry.model.version}`,
    html("span", { class: "uid", title: entry.study_uid }, entry.study_uid ?? ""),
    review ? reviewSummary(entry, review) : "",
  ]);
}
