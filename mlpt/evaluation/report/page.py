"""The results as one HTML file, which runs no script and fetches nothing."""

from mlpt.evaluation.metrics.translation import TITLES
from mlpt.evaluation.report import figures, tables
from mlpt.evaluation.report.heat_maps import heat_maps
from mlpt.evaluation.report.templating import render
from mlpt.evaluation.results import Results

REPORT = "report.html"


def report(results: Results) -> str:
    return render(
        "report.html",
        results=results,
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
