// Results and numbers in plain words. Verdicts read as they do in the DICOM report.

const CLASSES = new Map([["pituitary", "pituitary tumour"], ["yes", "tumour"]]);
const REASONS = {
  uncertain: "the model is not sure either way",
  not_persistent: "a suspicious region does not persist over neighbouring slices",
  incomplete_series: "the images do not cover the whole head",
  outside_intended_use: "the exam is outside the model's intended use",
};
const REFUSALS = {
  not_brain_mr: "Not a brain MRI",
  unsuitable_series: "No suitable series",
  unsupported_format: "Unsupported format",
  unreadable: "Unreadable",
  several_studies: "More than one study",
  several_patients: "More than one patient",
  too_large: "Too large",
  forbidden: "Not allowed",
  overloaded: "The service is busy",
  unreachable: "No answer",
};
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const className = (name) =>
  CLASSES.get(name) ?? name.replaceAll("_", " ").replaceAll("tumor", "tumour");

export const label = (name) =>
  name === "tumor" ? "Tumour, type unsure" : capital(className(name));

export const refusal = (code = "failed") => REFUSALS[code] ?? capital(code.replaceAll("_", " "));

export const because = (reason) => REASONS[reason] ?? reason;

export function verdict({ finding, label, reason, probabilities }) {
  if (finding === "positive") {
    return label === "tumor"
      ? "Suspected tumour, type not determined."
      : `Suspected ${className(label)}.`;
  }
  if (finding === "negative") {
    const sought = Object.keys(probabilities).filter((name) => name !== label).map(className);
    const either = [sought.slice(0, -1).join(", "), sought.at(-1)].filter(Boolean).join(" or ");
    return `No ${either} detected.`;
  }
  if (finding === "inconclusive") {
    return `Inconclusive: ${because(reason)}. A tumour is not ruled out.`;
  }
  return `Closest class: ${className(label)}. This model cannot say whether there is a tumour.`;
}

export function seriesName({ uid, plane, sequence, slices }) {
  const kind = [plane, sequence === "t1c" ? "T1 with contrast" : sequence?.toUpperCase()];
  const name = capital(kind.filter(Boolean).join(" ") || (uid ? "series" : "picture"));
  return slices.length > 1 ? `${name}, ${count(slices.length, "slice")}` : name;
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A model is never certain, so its probabilities never round to 0% or 100%. */
export function probability(value) {
  if (value < 0.01) return "<1%";
  return value > 0.99 ? ">99%" : `${Math.round(100 * value)}%`;
}

export const proportion = ({ count, total }) => count / total;

export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

export const interval = ({ count, total, low, high }) =>
  total ? `${percent(count / total)} (${percent(low)} to ${percent(high)})` : "–";

export const time = (text) => TIME.format(new Date(text));
