// The Monitoring view: for each model, the charts by which a site sees drift.

import { get } from "./api.js";
import { shareChart } from "./chart.js";
import { field, fill, html, notice, select } from "./dom.js";
import { caution } from "./result.js";
import { count, interval, percent, proportion } from "./words.js";

const SPANS = {
  "30 days": { period: "day", periods: 30 },
  "48 hours": { period: "hour", periods: 48 },
  "13 weeks": { period: "week", periods: 13 },
  "52 weeks": { period: "week", periods: 52 },
};
const BINS = Array.from({ length: 10 }, (_, n) => `${10 * n}–${10 * n + 10}%`);

export function monitoringView(catalog) {
  const span = select({ change: open }, Object.keys(SPANS).map((name) => [name, name]));
  const body = html("div");
  const element = html("section", { class: "monitoring" },
    html("h1", {}, "Monitoring"),
    html("div", { class: "filters" },
      field("The last", span),
      html("p", { class: "hint" },
        "Each dot is a share, and its bar is the 95% interval. Times are in UTC. " +
        "A run of bars that misses the dashed line is worth a look: " +
        "it marks the whole span's share, or for scores the share at validation.")),
    body);
  let latest = 0;

  async function open() {
    const [turn, wanted] = [++latest, SPANS[span.value]];
    const answer = await get("v1/monitoring", wanted).catch((error) => ({ error }));
    if (turn !== latest) return;
    if (answer.error) return fill(body, {}, notice("The log cannot be read", answer.error.message));
    const periods = answer.starts.map(namer(wanted.period));
    fill(body, {}, answer.models.length
      ? answer.models.map((model) => modelSection(model, periods, catalog))
      : html("p", { class: "hint foot" }, "No exam in this time."));
  }

  return { element, open };
}

function namer(period) {
  const hours = period === "hour" && { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const format = new Intl.DateTimeFormat(undefined,
    { timeZone: "UTC", month: "short", day: "numeric", ...hours });
  return (start) => format.format(new Date(start));
}

function modelSection(model, periods, catalog) {
  const trend = (title, tone, { overall, periods: shares }, noun) => shareChart({
    title,
    tone,
    summary: overall.total ? `${interval(overall)} of ${count(overall.total, noun)}` : "No reviews yet",
    names: periods,
    shares,
    reference: { name: "Whole span", shares: periods.map(() => overall) },
  });
  const of = (model.scores_version ? ` of version ${model.scores_version}` : "") +
    (model.scores_sampled ? ", sampled" : "");
  return html("section", { class: "model", "aria-label": model.name },
    html("h2", {}, model.name),
    caution(catalog, model.name),
    html("div", { class: "charts" },
      trend("Positive", "positive", model.positive, "exam"),
      trend("Inconclusive", "inconclusive", model.inconclusive, "exam"),
      trend("Refused", "refused", model.refused, "exam"),
      trend("Agreement with readers", "negative", model.agreement, "review"),
      scoreCharts("single images", model.image_scores, periods, of),
      scoreCharts("series", model.series_scores, periods, of)));
}

/** Images and series are scored in different ways, so each is held against its own like. */
function scoreCharts(kind, { here, middling, validation }, periods, origin) {
  if (!here.middling.total) return [];
  const against = (shares) => validation && { name: "Validation", shares: shares() };
  const baseline = validation
    ? `Dashed: ${count(validation.middling.total, "score")} at validation.`
    : `No validation scores of ${kind} to compare with.`;
  const then = validation ? `; dashed: ${percent(proportion(validation.middling))} at validation` : "";
  return [
    shareChart({
      title: `Scores of ${kind}`,
      summary: `${count(here.middling.total, "exam")}${origin}. ${baseline}`,
      names: BINS,
      shares: here.bins,
      reference: against(() => validation.bins),
    }),
    shareChart({
      title: `Unsure scores of ${kind}`,
      summary: `${interval(here.middling)} lie between 10% and 90%${then}.`,
      names: periods,
      shares: middling,
      reference: against(() => periods.map(() => validation.middling)),
    }),
  ];
}
