"""The demo's folder. The same demo goes on in it; another one replaces what the last one made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlpt.console import say
from mlpt.errors import UserError
from mlpt.storage import Description, remove


class DemoDescription(Description):
    FILE = "demo.json"
    format: str = "mlpt demo"
    version: int = 1
    cldr: str
    languages: tuple[str, ...]
    recipes: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class DemoFolder:
    root: Path

    @property
    def corpus(self) -> Path:
        return self.root / "corpus"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def pretrained(self) -> Path:
        return self.root / "pretrained"

    @property
    def tuned(self) -> Path:
        return self.root / "tuned"

    @property
    def translations(self) -> Path:
        return self.root / "translations"

    def swahili(self, split: str, language: str) -> Path:
        return self.corpus / "swahili" / f"{split}.{language}"

    def check_is_free(self) -> None:
        """Only a folder that a demo made may be cleared later."""
        is_foreign = self.root.exists() and not (self.root / DemoDescription.FILE).exists()
        if is_foreign and any(not path.name.startswith(".") for path in self.root.iterdir()):
            raise UserError(f"{self.root} holds files that are not the demo's. Choose a new or empty --out.")

    def claim(self, wanted: DemoDescription) -> None:
        if (self.root / wanted.FILE).exists() and DemoDescription.read(self.root) != wanted:
            say(f"{self.root} holds a demo with other languages or settings, which this one replaces.")
            for made in (self.corpus, self.data, self.pretrained, self.tuned, self.translations):
                remove(made)
        wanted.write(self.root)
