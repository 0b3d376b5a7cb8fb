"""The demo's folder. The same demo goes on in it, and any other needs a folder of its own."""

from itertools import count
from pathlib import Path
from typing import Any

from mlpt.support.errors import UserError
from mlpt.support.outputs import contents
from mlpt.support.storage import Description

DEFAULT = Path("runs/demo")


class DemoDescription(Description):
    FILE = "demo.json"
    format: str = "mlpt demo"
    version: int = 1
    cldr: str
    languages: tuple[str, ...]
    recipes: dict[str, dict[str, Any]]


class DemoFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.corpus, self.data = root / "corpus", root / "data"
        self.pretrained, self.tuned = root / "pretrained", root / "tuned"
        self.translations = root / "translations"

    def swahili(self, split: str, language: str) -> Path:
        return self.corpus / "swahili" / f"{split}.{language}"

    def holds_another(self, wanted: DemoDescription) -> bool:
        """Whether anything is there that is no earlier start of this very demo."""
        if (self.root / wanted.FILE).exists():
            return DemoDescription.read(self.root) != wanted
        return self.root.exists() and any(not path.name.startswith(".") for path in contents(self.root))

    def check_is_free(self, wanted: DemoDescription) -> None:
        if self.holds_another(wanted):
            is_demo = (self.root / wanted.FILE).exists()
            found = "a demo with other languages or settings" if is_demo else "files that are not the demo's"
            raise UserError(f"{self.root} holds {found}. Choose a new or empty --out.")


def default_folder(wanted: DemoDescription) -> DemoFolder:
    """The folder that this demo has begun in, or else the first of runs/demo, runs/demo-2 and so on that is free."""
    names = (DEFAULT if number == 1 else Path(f"{DEFAULT}-{number}") for number in count(1))
    return next(folder for folder in map(DemoFolder, names) if not folder.holds_another(wanted))
