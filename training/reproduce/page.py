"""docs/papers.md, written from the result files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

import numpy as np
from pydantic import TypeAdapter

from app.inference import catalog
from app.inference.manifest import Figure, Report
from training.reproduce import costs, plot, summary
from training.reproduce.programme import DDIRNET, PAPERS, ROWS, THUMBNAILS, Row
from training.reproduce.results import Cost, Results, Trial

NAME, FOLDER, PLOT = "papers.md", "papers", "unseen.png"

_NOT_RUN = "not run"
_ALLOWED_SHORTFALL = 1.0  # points
_FEWEST_IMAGES = 20  # for a figure on part of a test set
_COLUMNS = (
    *("Model", "Published", "Ours", "Kept apart", "AUC, unseen", "AUC, `lgg`"),
    *("Parameters", "Latency (ms)", "Training"),
)


def write(docs: Path) -> None:
    results = Results(docs / FOLDER)
    results.folder.mkdir(parents=True, exist_ok=True)
    (docs / NAME).write_text(text(results), encoding="utf-8")
    plot.draw(points(results), left_out_auc(), results.folder / PLOT)


def text(results: Results) -> str:
    tables = {
        paper.key: _table(
            _COLUMNS, (_cells(row, results) for row in ROWS if row.experiment.paper == paper)
        )
        for paper in PAPERS
    }
    trials = [trial for row in ROWS for trial in results.trials(row.key)]
    template = Template(Path(__file__).with_name("page.md").read_text(encoding="utf-8"))
    return template.substitute(
        tables,
        headline=_headline(results),
        locus=_table(_COLUMNS, [_locus(results)]),
        fsnlm=_fsnlm(results),
        shortfalls=_shortfalls(results),
        devices="; ".join(sorted({trial.device for trial in trials})) or "none yet",
        plot=f"{FOLDER}/{PLOT}",
    )


def points(results: Results) -> list[plot.Point]:
    return [
        plot.Point(row.key, row.published, trial.unseen_auc, trial.lgg_auc)
        for row in ROWS
        for trial in results.trials(row.key)
        if row.published and trial.unseen_auc and trial.lgg_auc
    ]


def left_out_auc() -> Figure | None:
    path = catalog.BUNDLED / "locus" / "left_out.json"
    if not path.exists():
        return None
    report = TypeAdapter(dict[str, Report]).validate_json(path.read_bytes()).get("lgg")
    return report.figures["auc"] if report else None


def _headline(results: Results) -> str:
    measured = [row for row in ROWS if row.published and results.trials(row.key, "random")]
    own = [row for row in measured if row.experiment.own]
    reached = [row for row in own if _shortfall(row, results) <= _ALLOWED_SHORTFALL]
    line = (
        f"{len(measured)} of the {sum(bool(row.published) for row in ROWS)} published rows have "
        f"been run. {len(own)} of those are a paper's own model, and {len(reached)} of these come "
        "within 1 point of the published accuracy or pass it."
    )
    if found := points(results):
        unseen, lgg = [p.unseen.value for p in found], [p.lgg.value for p in found]
        line += (
            f" On scans from other sources, the models tell tumour from none with an AUC of "
            f"{min(unseen):.2f} to {max(unseen):.2f}, and of {min(lgg):.2f} to {max(lgg):.2f} "
            "within one source, where 0.5 is chance."
        )
    return line


def _cells(row: Row, results: Results) -> list[str]:
    trials, apart = results.trials(row.key, "random"), results.trials(row.key, "groups")
    kept_apart = _percent(summary.accuracy(apart)) if apart else _NOT_RUN
    if trials and not apart and (alone := ~summary.twinned(trials)).sum() >= _FEWEST_IMAGES:
        kept_apart = f"{_percent(summary.accuracy(trials, alone))} †{alone.sum()}"
    aucs = ["no such class"] * 2
    if row.experiment.paper != DDIRNET:
        aucs = [_auc(trials[0].unseen_auc), _auc(trials[0].lgg_auc)] if trials else [_NOT_RUN] * 2
    return [
        _name(row),
        f"{row.published:g}" if row.published else "",
        _percent(summary.accuracy(trials)) if trials else _NOT_RUN,
        kept_apart,
        *aucs,
        *_cost(results.costs().get(costs.key(row))),
        _training(row, trials or apart),
    ]


def _name(row: Row) -> str:
    name = "Nearest thumbnail" if row.model == THUMBNAILS else f"`{row.model}`"
    return f"{name} {row.experiment.variant}".strip()


def _training(row: Row, trials: Sequence[Trial]) -> str:
    if not trials:
        return _NOT_RUN
    notes = [f"{len(trials)} of {row.experiment.paper.folds} splits"]
    if row.model == THUMBNAILS:
        return notes[0]
    scratch = _from_scratch(row, trials)
    whole = row.experiment.architecture(full=True, from_scratch=scratch).recipe.epochs
    epochs = min(trial.recipe.epochs for trial in trials)
    notes.append(f"{epochs} epochs" if epochs == whole else f"{epochs} of {whole} epochs")
    if row.experiment.architecture().pretrained:
        notes.append("**from scratch**" if scratch else "pretrained")
    minutes = sum(trial.cpu_s for trial in trials) / 60
    resumed = any(trial.resumed for trial in trials)
    return ", ".join([*notes, "from a checkpoint" if resumed else f"{minutes:.1f} min"])


def _from_scratch(row: Row, trials: Sequence[Trial]) -> bool:
    lacking = any(trial.initial_weights is None for trial in trials)
    return lacking and row.experiment.architecture().pretrained is not None


def _locus(results: Results) -> list[str]:
    installed = catalog.discover(None).get("locus")
    report = installed[1].reports.get("test") if installed else None
    left_out = left_out_auc()
    return [
        *("`locus`", "", ""),
        _percent(report.figures["accuracy"]) if report else _NOT_RUN,
        "trained on them",
        f"{_auc(left_out)}, **left out**" if left_out else _NOT_RUN,
        *_cost(results.costs().get("locus")),
        "see the [model card](model-card.md)",
    ]


def _fsnlm(results: Results) -> str:
    def trials(variant: str) -> list[Trial]:
        return results.trials(f"mcnn.mcnn2.{variant}", "random")

    pairs = {
        "on the images as they are": summary.gain(trials("raw"), trials("denoised")),
        "on noisy ones": summary.gain(trials("noisy"), trials("noisy-denoised")),
    }
    gains = {where: found for where, found in pairs.items() if found}
    if not gains:
        return "Whether FSNLM helps has not been measured."
    helps = [where for where, change in gains.items() if change.low > 0]
    harms = [where for where, change in gains.items() if change.high < 0]
    verdicts = [*(f"helps {where}" for where in helps), *(f"harms {where}" for where in harms)]
    changes = " and ".join(
        f"by {100 * c.value:+.1f} points {where} (95% interval {100 * c.low:+.1f} to "
        f"{100 * c.high:+.1f})"
        for where, c in gains.items()
    )
    verdict = " and ".join(verdicts) or "makes no measurable difference"
    return f"FSNLM {verdict}: it changes `mcnn2`'s accuracy {changes}."


def _shortfall(row: Row, results: Results) -> float:
    assert row.published
    return row.published - 100 * summary.accuracy(results.trials(row.key, "random")).value


def _shortfalls(results: Results) -> str:
    lines = [
        [f"`{row.key}`", f"{gap:.1f}", _reason(row, trials)]
        for row in ROWS
        if row.experiment.own and (trials := results.trials(row.key, "random"))
        if (gap := _shortfall(row, results)) > _ALLOWED_SHORTFALL
    ]
    return _table(("Row", "Points short", "What was measured"), lines) if lines else "None."


def _reason(row: Row, trials: Sequence[Trial]) -> str:
    assert row.published
    test, twinned = summary.accuracy(trials), summary.twinned(trials)
    train = 100 * float(np.mean([trial.train_accuracy for trial in trials]))
    facts = []
    if 100 * test.high >= row.published:
        facts.append(f"The interval on {len(twinned)} test images includes the published figure.")
    if _from_scratch(row, trials):
        facts.append("It started from random weights, and the paper's from ImageNet's.")
    if row.published - train > train - 100 * test.value:
        epochs = min(trial.recipe.epochs for trial in trials)
        facts.append(f"It scores only {train:.1f} on its training images, at epoch {epochs}.")
    elif row.head != "knn":  # which finds each training image itself
        facts.append(
            f"It fits its training images ({train:.1f}), so the gap is mostly generalisation."
        )
    if min(twinned.sum(), (~twinned).sum()) >= _FEWEST_IMAGES:
        seen, new = (100 * summary.accuracy(trials, part).value for part in (twinned, ~twinned))
        facts.append(
            f"It scores {seen:.1f} on the {twinned.sum()} test images with a patient or twin in "
            f"training, and {new:.1f} on the other {(~twinned).sum()}."
        )
    if row.experiment.paper == DDIRNET:
        share = row.experiment.architecture().shares["test"]
        carried = (1 - share) * train + share * 100 * test.value
        facts.append(f"Carried over to a new random split, it would start at {carried:.1f}.")
    return " ".join(facts)


def _percent(found: Figure) -> str:
    return f"{100 * found.value:.1f} ({100 * found.low:.1f}-{100 * found.high:.1f})"


def _auc(found: Figure | None) -> str:
    return f"{found.value:.2f} ({found.low:.2f}-{found.high:.2f})" if found else _NOT_RUN


def _cost(cost: Cost | None) -> list[str]:
    return [f"{cost.parameters:,}", f"{cost.latency_ms:.1f}"] if cost else [_NOT_RUN] * 2


def _table(columns: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [columns, ["---"] * len(columns), *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
