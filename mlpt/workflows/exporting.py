"""A model for CTranslate2, or for transformers."""

from dataclasses import dataclass
from pathlib import Path

from mlpt.data.lexicons.shortlist import Shortlist
from mlpt.data.store import Store
from mlpt.interop.exported import Library, is_export
from mlpt.interop.exporting import export as write_export
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError
from mlpt.support.outputs import check_is_new
from mlpt.workflows.calls import Location, Written, workflow


@dataclass(frozen=True)
class Exported(Written):
    library: Library
    precision: str
    size_bytes: int


@workflow
def export(
    model: Location,
    out: Location,
    *,
    format: Library | None = None,
    int8: bool = False,
    shortlist: Location | None = None,
    verbose: bool = False,
) -> Exported:
    """Write a model, run or `hf:NAME` to the new or empty folder `out`, for another library to load.

    Args:
        format: "ctranslate2", the default if the model translates, or "transformers". That takes a public
            translator back into its own class, and of any other model the encoder and its head for labels.
        int8: 8-bit weights, for CTranslate2.
        shortlist: Prepared data with pairs, for CTranslate2. The export then scores only the pieces that these
            pairs make likely for its input, which is faster.
        verbose: Show notes on standard error.
    """
    check_is_new(out := Path(out))  # before a download
    if is_export(Path(model)):
        raise UserError(f"{model} is an export already. Name the model that it was made from.")
    likely = None if shortlist is None else Shortlist.of(Store(Path(shortlist)))
    description = write_export(load_model(model).whole(), out, format, int8, likely)
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    return Exported(out, description.library, description.precision, size)
