"""What the user should know about a corpus that cleaning cannot mend."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from mlpt.data.prepare.cleaning import has_markup
from mlpt.data.prepare.length_drift import merge, suspect_stretches
from mlpt.data.sources import Corpus
from mlpt.text.languages import script_of
from mlpt.text.scripts import share_in_other_scripts

_SCRIPT_SAMPLE = 200  # sentences of each part
_NOTABLE_OTHER_SCRIPT = 0.1
_LISTED_STRETCHES = 12


class Review:
    def __init__(self, corpus: Corpus, languages: Sequence[str]) -> None:
        self._corpus, self._languages = corpus, languages
        self._marked_up = 0
        self._other_script: Counter[str] = Counter()
        self._rows = 0
        self._stretches: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def see(self, columns: Sequence[list[str]], sizes: np.ndarray, numbers: np.ndarray) -> None:
        self._rows += len(numbers)
        for index, (language, texts) in enumerate(zip(self._languages, columns, strict=True)):
            if not self._corpus.treatment.strip_html:
                self._marked_up += sum(map(has_markup, texts))
            sample = texts[:: 1 + len(texts) // _SCRIPT_SAMPLE]
            self._other_script[language] += round(len(texts) * share_in_other_scripts(sample, language))
            if index:
                self._stretches[language] += suspect_stretches(sizes[:, [0, index]], numbers)

    def notes(self) -> list[str]:
        notes = []
        for language, stretches in self._stretches.items():
            if spans := [f"{first}-{last}" for first, last in merge(stretches)]:
                more = f" and {len(spans) - _LISTED_STRETCHES} more" if len(spans) > _LISTED_STRETCHES else ""
                notes.append(
                    f"{self._languages[0]} and {language} may be misaligned at lines "
                    f"{', '.join(spans[:_LISTED_STRETCHES])}{more}, where their lengths stop correlating."
                )
        for language, count in self._other_script.items():
            if count > _NOTABLE_OTHER_SCRIPT * self._rows:
                notes.append(
                    f"{count / self._rows:.0%} of the '{language}' text is not in its script, {script_of(language)}. "
                    "Check the language, or keep scripts apart with a tag such as sr-Latn=FILE."
                )
        if self._marked_up:
            notes.append(f"HTML markup in {self._marked_up:,} of its sentences. --strip-html removes it.")
        return [f"{self._corpus}: {note}" for note in notes]
