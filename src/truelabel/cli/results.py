"""The few lines that each command ends with. Unlike the rest of the package, this imports the library."""

from typing import Any

from truelabel.cli.terminal import say
from truelabel.data.read.table import counted, listed
from truelabel.features.encoders import source
from truelabel.report import wording
from truelabel.report.summary import Summary, summarise
from truelabel.store.folder import LABELS, MODEL, REPORT
from truelabel.workflow.applying import Applied
from truelabel.workflow.predicting import Predictions
from truelabel.workflow.runs.run import Run, how_to_use_answers

SHOWN_CLASSES = 5
CHANGES = {
    "corrected": "corrected by a check",
    "confirmed": "confirmed by a check",
    "relabelled": "relabelled by the model",
    "filled": "blank, and filled by the model",
    "dropped": "called wrong by the model, and dropped",
}


def show(result: Run | Applied | Predictions | None) -> None:
    """Tell the result of a command. Under `torchrun`, only the first process has one."""
    if isinstance(result, Run):
        _show_run(result)
    elif isinstance(result, Applied):
        _show_applied(result)
    elif result is not None:
        _show_predictions(result)


def _show_run(run: Run) -> None:
    """Tell what a run found, what that does not show, and where to look next."""
    summary, found = run.summary, summarise(run.audit.judgement)
    say(f"{summary['data']}: {counted(summary['rows'], 'row')}, {len(summary['classes']):,} classes")
    _show_media(summary)
    say(wording.headline(found), "bold")
    if summary["informative"]:
        _show_verdicts(summary["verdicts"], found)
    say(wording.basis(found), "dim")
    if run.audit.comparison and summary["informative"]:
        say(wording.helped(run.audit.comparison))
        say(f"{wording.BASES[run.audit.comparison.basis]} {wording.accuracy(found)}".strip(), "dim")
    elif run.audit.accuracy is not None:
        say(wording.accuracy(found))
    _show_notices(summary["notices"])
    if planted := summary.get("planted"):
        say(
            f"Of the {planted['rows']} planted, {planted['in_review_queue']} are among the rows to review "
            f"and {planted['called_wrong']} are called wrong. Right labels called wrong: "
            f"{summary['verdicts']['wrong'] - planted['called_wrong']}.",
            "bold",
        )
    say()
    _show_next_step(run)
    say(f"Report:   {run.folder / REPORT}", wrap=False)
    say(f"Suspects: {run.folder / LABELS}", wrap=False)
    if run.model is not None:
        say(f"Model:    {run.folder / MODEL}", wrap=False)
    if "test" in summary:
        _show_test(summary["test"])


def _show_media(summary: dict[str, Any]) -> None:
    for medium, own in (("text", ["n-grams"]), ("image", [])):
        if columns := summary.get(medium):
            readers = own + [
                encoder["name"] for encoder in summary["encoders"] if encoder["medium"] == medium
            ]
            say(f"Read as {medium}: {listed(columns)}, by {' and '.join(readers)}.", "dim")
    if summary.get("text") and not source.installed():
        say(f"A pretrained encoder would read the texts better. {source.INSTALL}", "dim")


def _show_verdicts(verdicts: dict[str, int], found: Summary) -> None:
    width = len(f"{max(verdicts.values()):,}")
    for verdict, meaning in wording.MEANINGS.items():
        if verdicts[verdict] or verdict != "unlabelled":
            say(f"  {verdicts[verdict]:>{width},} {verdict:<10} {meaning}")
    for pair in found.mix_ups[:1]:
        say(
            f"The most common mix-up: given {listed([pair.given])}, looks like {listed([pair.suggested])} "
            f"({counted(pair.rows, 'row')} to review)."
        )


def _show_next_step(run: Run) -> None:
    if run.audit.noise_rate_interval is not None:
        if run.summary["checked"]["wrong"] or run.summary["verdicts"]["wrong"]:
            say("Next: work through the queue in the report, or write a corrected copy with truelabel apply.")
    elif rows := run.summary["to_check"]:
        sample = run.folder / run.summary["lists"]["sample"]
        say(f"Next: check {counted(rows, 'drawn row')}, in the report or in {sample}.", "bold")
        say(how_to_use_answers(run.summary, run.folder))


def _show_applied(applied: Applied) -> None:
    """Tell what changed in the copy, and where it is."""
    counts = applied.counts
    say(f"Wrote {counted(counts['rows'], 'row')}. The old labels are in the column {applied.old_column!r}.")
    width = len(f"{max(count for name, count in counts.items() if name != 'rows'):,}")
    for name, meaning in CHANGES.items():
        if counts[name] or name == "corrected":
            say(f"  {counts[name]:>{width},} {meaning}")
    _show_notices(applied.notices)
    say(f"Copy: {applied.path}", wrap=False)


def _show_predictions(predictions: Predictions) -> None:
    """Tell how many rows went to each class, and where they are."""
    counts = predictions.counts[predictions.counts > 0].sort_values(ascending=False, kind="stable")
    shown = [f"{rows:,} as {listed([name])}" for name, rows in counts.head(SHOWN_CLASSES).items()]
    if len(counts) > SHOWN_CLASSES:
        shown.append(f"{counts.iloc[SHOWN_CLASSES:].sum():,} as other classes")
    say(f"Predicted {counted(int(counts.sum()), 'row')}: {', '.join(shown)}.")
    _show_notices(predictions.notices)
    say(f"Predictions: {predictions.path}", wrap=False)


def _show_notices(notices: list[str]) -> None:
    for notice in notices:
        say(f"Note: {notice}", "yellow")


def _show_test(test: dict[str, Any]) -> None:
    say()
    say(f"Accuracy on {test['data']}, at the best validation epoch and at the last:", "bold")
    for run in test["runs"]:
        say(f"  seed {run['seed']}: {run['best']:.2%} (epoch {run['best_epoch']}) and {run['last']:.2%}")
    if len(test["runs"]) > 1:
        best, last = (f"{test[k]['mean']:.2%} ±{100 * test[k]['deviation']:.2f}" for k in ("best", "last"))
        say(f"  mean: {best} and {last}")
