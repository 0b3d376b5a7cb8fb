"""Translation by direction: directly, and through a pivot where the direction may be zero-shot."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial

from mlpt.evaluation.findings import Findings, typical, upper_and_lower
from mlpt.evaluation.floors import Estimates, against_copying, estimated
from mlpt.evaluation.metrics.bootstrap import Tally
from mlpt.evaluation.metrics.language_identifier import LanguageIdentifier
from mlpt.evaluation.metrics.translation import tallies
from mlpt.evaluation.overlap import Part, picked, unseen_lines
from mlpt.evaluation.results import Kind, Translation
from mlpt.evaluation.subject import Subject, listed
from mlpt.evaluation.text_sets import TextSet
from mlpt.inference.translation.translator import Translator
from mlpt.support.console import say
from mlpt.text.languages import tag_among

_IDENTIFIER_SENTENCES = 2000  # of a language, from each set


class TranslationMeasure:
    def __init__(self, sets: Sequence[TextSet]) -> None:
        """Every set teaches the language identifier, and the parallel ones are translated."""
        self._sets = [text_set for text_set in sets if text_set.is_parallel]
        self._copied: dict[Hashable, Estimates] = {}  # the floor of each direction
        texts: dict[str, list[str]] = {}
        for text_set in sets:
            for language, lines in text_set.texts.items():
                texts.setdefault(language, []).extend(list(filter(None, lines))[:_IDENTIFIER_SENTENCES])
        self._identifier = LanguageIdentifier(texts)
        half_trained = LanguageIdentifier({language: lines[1::2] for language, lines in texts.items()})
        self._misjudged = {
            language: 100 * float(half_trained.are_wrong(lines[::2], lines[::2], language).mean())
            for language, lines in texts.items()
        }

    def measure(self, subject: Subject, findings: Findings) -> None:
        if (model := subject.translator) is None:
            return findings.note(f"{subject.name} does not translate.")
        own = cache(partial(tag_among, stored=model.vocabulary.languages))  # the model's spelling of a language
        if unknown := sorted({*model.target_languages} - {*map(own, self._identifier.languages)}):
            findings.note(
                f"{subject.name} also writes {listed(unknown)}. Without such text (add it with --mono), output in "
                "those languages may pass as the right one."
            )

        def is_able(source: str, target: str) -> bool:
            reads = model.vocabulary.reads_any_language or own(source) in model.vocabulary.source_languages
            return reads and own(target) in model.target_languages

        translator = Translator(model, findings.settings.beam)
        history = replace(
            subject.history, directions=frozenset((own(a), own(b)) for a, b in subject.history.directions)
        )
        for text_set in self._sets:
            asked = text_set.directions(findings.settings)
            kinds = {pair: history.kind(*map(own, pair)) for pair in asked if is_able(*pair)}
            if unable := ["-".join(pair) for pair in asked if pair not in kinds]:
                findings.note(f"{subject.name} cannot translate {listed(unable)}.")
            if "direct" in kinds.values():
                findings.note(
                    f"The directions that {subject.name} was trained on are not known. Give its run folder, or "
                    "--supervised, to have zero-shot ones told apart."
                )
            self._measure_set(subject, translator, text_set, kinds, is_able, findings)
        return None

    def _measure_set(
        self,
        subject: Subject,
        translator: Translator,
        text_set: TextSet,
        kinds: dict[tuple[str, str], Kind],
        is_able: Callable[[str, str], bool],
        findings: Findings,
    ) -> None:
        @cache
        def translated(source: str, *path: str) -> list[str]:
            before = translated(source, *path[:-1]) if len(path) > 1 else text_set.texts[source]
            say(f"{subject.name}: translating {text_set.name}, {'-'.join([source, *path])}")
            return translator.translate(before, path[-1], source=(source, *path)[-2])

        pivot = findings.settings.pivot
        for (source, target), kind in kinds.items():
            shared = text_set.shared_lines(source, target)
            texts = {language: picked(text_set.texts[language], shared) for language in (source, target)}
            if not findings.wants((part := Part("translation", text_set.name, texts)).key):
                continue
            output = picked(translated(source, target), shared)
            if not (kept := unseen_lines(subject, part, findings, partial(tallies, output, texts[target], target))):
                continue
            direct = self._record(subject, part, kind, output, kept, findings)
            can_pivot = pivot not in texts and is_able(source, pivot) and is_able(pivot, target)
            if kind != "supervised" and can_pivot and findings.wants((part.key, pivot)):
                output = picked(translated(source, pivot, target), shared)
                self._record(subject, part, "pivot", output, kept, findings, direct)

    def _record(
        self,
        subject: Subject,
        part: Part,
        kind: Kind,
        output: list[str],
        kept: list[int],
        findings: Findings,
        direct: Estimates | None = None,
    ) -> Estimates:
        (source, target), via = part.texts, findings.settings.pivot if kind == "pivot" else None
        sources, references, hypotheses = (picked(lines, kept) for lines in (*part.texts.values(), output))
        if part.key not in self._copied:
            self._copied[part.key] = estimated(self._tallies(sources, references, target))
        found = self._tallies(hypotheses, references, target)
        standing = against_copying(len(kept), estimated(found), self._copied[part.key])

        stem = _numbered(part.set, [text_set.name for text_set in self._sets])
        folder = _numbered(subject.name, [*(facts.name for facts in findings.results.models), subject.name])
        files = {
            "file": f"translations/{folder}/{stem}.{'-'.join(filter(None, (source, via, target)))}.txt",
            "source_file": f"texts/{stem}.{part.name}.{source}.txt",
            "reference_file": f"texts/{stem}.{part.name}.{target}.txt",
        }
        findings.outputs.update(zip(files.values(), (output, *part.texts.values()), strict=True))
        qualities = [found["chrf_pp"].formula(counts) for counts in found["chrf_pp"].counts.tolist()]
        texts = {"Original": sources, "The model": hypotheses, "A person": references}
        row = Translation(
            model=subject.name,
            set=part.set,
            source=source,
            target=target,
            kind=kind,
            signatures={name: tally.signature for name, tally in found.items() if tally.signature},
            misjudged_references=self._misjudged[target],
            left_out=sorted({*range(len(output))} - {*kept}),
            typical=typical(texts, *upper_and_lower(qualities)),
            **files,
            **findings.scored((part.key, via) if via else part.key, subject.name, standing, direct),
        )
        findings.results.translation.append(row)
        label = f"{subject.name}, through {via}" if via else f"{subject.name}, {kind}"
        shown = {"source": sources, "reference": references, label: hypotheses}
        findings.show("translation", f"{part.set}, {row.direction}", shown)
        return standing.estimates

    def _tallies(self, hypotheses: list[str], references: list[str], language: str) -> dict[str, Tally]:
        are_wrong = self._identifier.are_wrong(hypotheses, references, language)
        return tallies(hypotheses, references, language) | {"wrong_language": Tally.mean_of(100 * are_wrong)}


def _numbered(name: str, names: list[str]) -> str:
    """Numbers keep apart the names that differ only in characters which a file name should not have."""
    return re.sub(r"\W+", "-", f"{names.index(name) + 1}-{name[-60:]}").strip("-")
