"""The report's plots, each as an SVG image in a data URL."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mlpt.evaluation.report.tables import by_set, mean_by_layer
from mlpt.evaluation.results import Probe, Results, Retrieval

Picture = tuple[str, str]  # a caption and a URL
_JOINED_SENTENCES = 12


def layer_plots(results: Results) -> Iterator[Picture]:
    for rows in by_set(results.retrieval):
        yield rows[0].set, _picture(partial(_plot_layers, results, rows))


def embedding_plots(results: Results) -> Iterator[Picture]:
    for probe in results.probe:
        caption = f"{probe.model}, {probe.set}, layer {probe.layer}: the probe is {probe.accuracy.value:.0f}% right"
        yield caption, _picture(partial(_plot_points, probe))


def loss_plots(results: Results) -> Iterator[Picture]:
    for objective in dict.fromkeys(name for facts in results.models for name in facts.curves):
        yield objective, _picture(partial(_plot_losses, results, objective))


def _plot_layers(results: Results, rows: list[Retrieval], axes: Axes) -> None:
    for number, facts in enumerate(results.models):
        if not (own := [row for row in rows if row.model == facts.name]):
            continue
        axes.plot(mean_by_layer(own, "cosine"), "o-", color=f"C{number}", markersize=3, label=_label(facts.name))
        axes.plot(mean_by_layer(own, "margin"), "--", color=f"C{number}")
    axes.set(xlabel="layer", ylabel="retrieval, %", ylim=(0, 102))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def _plot_points(probe: Probe, axes: Axes) -> None:
    points = np.array(list(probe.points.values()))  # [languages, sentences, 2]
    for sentence in points.swapaxes(0, 1)[:_JOINED_SENTENCES] if probe.are_translations else ():
        for point in sentence[1:]:
            axes.plot(*np.array([sentence[0], point]).T, color="0.6", linewidth=0.5, zorder=0)
    for language, own in zip(probe.points, points, strict=True):
        axes.scatter(own[:, 0], own[:, 1], s=10, alpha=0.75, linewidths=0, label=language)
    axes.set(xticks=[], yticks=[])
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2, handletextpad=0)


def _plot_losses(results: Results, objective: str, axes: Axes) -> None:
    for number, facts in enumerate(results.models):
        for place, (split, curve) in enumerate(facts.curves.get(objective, {}).items()):
            style = "o--" if split == "validation" else "-" if len(curve) > 1 else "."
            label = None if place else _label(facts.name)
            axes.plot(*np.array(curve).T, style, color=f"C{number}", markersize=3, linewidth=1.2, label=label)
    axes.set(xlabel="update", ylabel="loss")
    axes.legend()


def _label(name: str) -> str:
    # The space keeps a name that starts with an underscore in the legend.
    return f" {name}" if len(name) <= 40 else f"…{name[-39:]}"


def _picture(plot: Callable[[Axes], None]) -> str:
    # Labels stay text, for the browser's fonts to draw, and a $ in a name starts no formula.
    style = {"svg.fonttype": "none", "svg.hashsalt": "mlpt", "text.parse_math": False, "font.size": 9}
    plain = {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    image = io.BytesIO()
    with matplotlib.style.context(style | plain), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(5, 3.4), layout="constrained")
        plot(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
