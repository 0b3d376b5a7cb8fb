"""The results as one HTML file, which runs no script and fetches nothing."""

from pathlib import Path

from mlpt.evaluation.metrics.translation import TITLES
from mlpt.evaluation.report import figures, tables
from mlpt.evaluation.report.first_page import sections
from mlpt.evaluation.report.heat_maps import heat_maps
from mlpt.evaluation.report.templating import render
from mlpt.evaluation.results import Results
from mlpt.support.storage import whole

REPORT = "report.html"


def write_report(results: Results, folder: Path) -> None:
    """Write or replace results.json and the report."""
    page = report(results)
    results.write(folder)
    with whole(folder / REPORT) as draft:
        draft.write_text(page, encoding="utf-8")


def report(results: Results) -> str:
    return render(
        "report.html",
        results=results,
        sections=sections(results),
        summary=tables.summary(results),
        details=tables.details(results),
        signatures=signatures(results),
        heat_maps=list(heat_maps(results)),
        layer_plots=list(figures.layer_plots(results)),
        embedding_plots=list(figures.embedding_plots(results)),
        loss_plots=list(figures.loss_plots(results)),
    )


def signatures(results: Results) -> list[str]:
    found = (f"{TITLES[name]}: {text}" for row in results.translation for name, text in row.signatures.items())
    return sorted(set(found))
