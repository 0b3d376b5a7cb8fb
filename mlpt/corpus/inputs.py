"""What the user asks to prepare."""

from pathlib import Path

from mlpt.errors import UserError
from mlpt.storage import Record
from mlpt.text.languages import canonical


class Inputs(Record):
    """The INPUTS of the command line. A file is `PATH` or `LANG=PATH`."""

    mono: tuple[str, ...] = ()
    parallel: tuple[tuple[str, ...], ...] = ()
    valid: tuple[tuple[str, ...], ...] = ()
    one_way: bool = False

    def __bool__(self) -> bool:
        return bool(self.mono or self.parallel or self.valid)


def language_and_path(argument: str) -> tuple[str, Path]:
    code, given, path = argument.partition("=")
    if given:
        return canonical(code), Path(path)
    parts = [part for part in Path(argument).name.split(".") if part not in {"gz", "xz", "bz2", "zst", "txt"}]
    try:
        return canonical(parts[-1]), Path(argument)
    except UserError:
        raise UserError(f"The name of {argument} shows no language. Write it as LANG={argument}.") from None
