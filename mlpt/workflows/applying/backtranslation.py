"""Monolingual text and its translation, as a parallel corpus."""

import json
from collections import Counter
from pathlib import Path

from mlpt.inference.line_batches import feed_lines
from mlpt.inference.translation.translator import Translator
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output
from mlpt.text.normalize import normalize


def backtranslate(
    translator: Translator, source: Path | None, out: Path, real: str, synthetic: str, pivot: str | None
) -> None:
    """Write JSON lines. `real` is the language of the text, and `synthetic` that of its translation."""
    if real == synthetic:
        raise UserError(f"--from and --to are both '{real}'. --from is the language of the text, and --to another.")
    fates = Counter[str]()
    with new_output(out) as draft, draft.open("w", encoding="utf-8") as file:

        def write(texts: list[str], first: int) -> None:
            results = translator.alternatives(texts, synthetic, real, pivot)
            for text, (best,) in zip(map(normalize, texts), results, strict=True):
                # A model would learn to invent from a cut translation, and to copy from a copy.
                fate = "blank" if not best.text else "copied" if best.text == text else "cut" if best.is_cut else "kept"
                fates[fate] += 1
                if fate == "kept":
                    file.write(json.dumps({synthetic: best.text, real: text}, ensure_ascii=False) + "\n")
            say(f"{first + len(texts) - 1:,} lines: {', '.join(f'{count:,} {fate}' for fate, count in fates.items())}.")

        feed_lines(source, write)
        if not fates["kept"]:
            raise UserError("No line gave a pair: all were blank, copied or cut. Check the text and its languages.")
