"""Has people rate the translations of an evaluation."""

from pathlib import Path

from pydantic import PositiveInt

from mlpt.evaluation.rating.candidates import candidates_in
from mlpt.evaluation.rating.reading import read_grades
from mlpt.evaluation.rating.summary import Rating
from mlpt.evaluation.rating.writing import write_sheet
from mlpt.evaluation.report.page import REPORT, write_report
from mlpt.evaluation.results import Results
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output
from mlpt.workflows.calls import Files, Location, listed, workflow


@workflow
def rating_sheet(
    evaluation: Location,
    out: Location,
    *,
    direction: str | None = None,
    sentences: PositiveInt = 50,
    verbose: bool = False,
) -> Path:
    """Write the .xlsx file `out`, with an evaluation's translations shuffled and unlabelled, for a speaker to rate.

    Args:
        direction: Such as "en-sw". It may be left out if the evaluation has only one.
        sentences: How many to draw from each test set.
        verbose: Show notes on standard error.
    """
    folder, out = Path(evaluation), Path(out)
    if out.suffix.lower() != ".xlsx":
        raise UserError(f"{out} would be written as .xlsx. End its name with that.")
    results = Results.read(folder)
    if not (directions := {row.direction for row in results.translation}):
        raise UserError(f"{folder} holds no translations to rate. Evaluate a translator with --parallel.")
    if direction not in directions and (direction or len(directions) > 1):
        raise UserError(f"Say with --direction which translations to rate: {' '.join(sorted(directions))}.")
    items = [item for each in candidates_in(folder, results, direction) for item in each.drawn(sentences)]
    with new_output(out) as draft:
        write_sheet(items, draft)
    say(f"Wrote {len(items):,} translations to {out}. Once it is filled in, run: mlpt rate {folder} --read {out}")
    return out


@workflow
def add_ratings(evaluation: Location, sheets: Files, *, verbose: bool = False) -> list[Rating]:
    """Read filled sheets, one from each rater, into an evaluation's results and report. Returns all its ratings.

    They replace the earlier ratings of the same directions.
    """
    folder = Path(evaluation)
    results = Results.read(folder)
    candidates = list(candidates_in(folder, results))
    items = {item.code: item for each in candidates for made in each.items.values() for item in made.values()}
    paths = {Path(name).resolve(): Path(name) for name in listed(sheets)}
    grades = [read_grades(path, items) for path in paths.values()]
    new = [rating for each in candidates for rating in each.ratings(grades)]
    renewed = {(rating.source, rating.target) for rating in new}
    kept = [rating for rating in results.ratings if (rating.source, rating.target) not in renewed]
    write_report(results.model_copy(update={"ratings": kept + new}), folder)
    if len(kept) < len(results.ratings):
        say("These replace the earlier ratings. To count several raters, name all their sheets at once.")
    say(f"The ratings are in {folder / REPORT}.")
    return kept + new
