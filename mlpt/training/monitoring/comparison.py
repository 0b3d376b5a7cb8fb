"""What ends a run from a parent: BLEU before and after, and whether the model is any better than the floor."""

from collections.abc import Callable
from pathlib import Path

from mlpt.data.batching.streams import PAIRS
from mlpt.data.store import Store
from mlpt.evaluation.floors import UNRELIABLE, Standing, compared, label_standing, translation_standing
from mlpt.evaluation.metrics.translation import bleu
from mlpt.evaluation.report.tables import TITLES
from mlpt.evaluation.subject import listed
from mlpt.hardware import hardware_of
from mlpt.inference.prediction import tags_entities
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model
from mlpt.objectives.task import LABELLED
from mlpt.support.console import print_table, say
from mlpt.text.languages import tag_among
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.run.folder import VALIDATION, read_records
from mlpt.training.validation import Validator

_MOST_OLD_ROWS = 12


def compare(
    run: Path,
    parent: Callable[[], Model],
    curriculum: Curriculum,
    world: World,
    alive: Callable[[], None],
) -> None:
    """All ranks share the translating, and rank 0 prints."""
    own, replayed = (Validator(curriculum, world, alive, replayed=each) for each in (False, True))
    languages = curriculum.vocabulary.languages
    echoed = _generated_directions(curriculum.store, languages)
    targets = {f"{source}-{target}": target for source in languages for target in languages}

    def placed(model: Model) -> Model:
        model.transformer.to(world.device, hardware_of(world.device).decoding_dtype)
        return model

    # A large model takes long to open and to run, so neither is opened for nothing.
    if {PAIRS, LABELLED}.isdisjoint([*own.plan, *replayed.plan]):
        return
    model = placed(load_model(run).whole())
    translations, labels, old_translations = own.translations(model), own.labels(model), replayed.translations(model)
    del model
    old_before = replayed.bleu(placed(parent())) if old_translations.keys() - echoed else {}
    if not world.is_main:
        return
    old_after = {each: bleu(output, wanted, targets[each]) for each, (_, output, wanted) in old_translations.items()}
    old_floors = {each: bleu(given, wanted, targets[each]) for each, (given, _, wanted) in old_translations.items()}
    standings = {each: translation_standing(*texts, targets[each]) for each, texts in sorted(translations.items())}
    first = next((record for record in read_records(run / VALIDATION) if record["step"] == 0), {})
    before = {key.removeprefix("bleu/"): value for key, value in first.items() if key.startswith("bleu/")}
    after = {each: standing.estimates["bleu"].value for each, standing in standings.items()}
    rows = [_row(each, "yours", before.get(each), after[each], standings[each].floors["bleu"].value) for each in after]
    worst_first = sorted(sorted(old_before.keys() - echoed), key=lambda each: old_after[each] - old_before[each])
    old = old_before, old_after, old_floors
    rows += [_row(each, "replayed", *(scores[each] for scores in old)) for each in worst_first[:_MOST_OLD_ROWS]]
    if len(worst_first) > _MOST_OLD_ROWS:
        means = (sum(scores[each] for each in worst_first) / len(worst_first) for scores in old)
        rows.append(_row(f"mean of {len(worst_first)}", "replayed", *means))
    if rows:
        say("Greedy BLEU on validation data. The floor is what copying the source gets:")
        print_table(["direction", "data", "before", "after", "change", "floor"], rows)
    if kept := [old_after[each] for each, is_forward in echoed.items() if is_forward and each in old_after]:
        say(
            f"Against an earlier model's translations, which were replayed, this scores {sum(kept) / len(kept):.1f} "
            "BLEU. That is agreement, not quality: `mlpt evaluate` measures those pairs on a test set."
        )
    if after and all(score < before.get(direction, 0) for direction, score in after.items()):
        say("The parent translates your pairs better than this model does. Keep it, or train with a lower train.lr.")
    if labels:
        predicted, gold = labels
        standings["your task"] = label_standing([predicted], gold, tags_entities(curriculum.config.model))
    say_verdicts(standings)


def comparison_work(own: Validator, curriculum: Curriculum, world: World) -> float:
    """What `compare` does, as a multiple of one of the run's validations. Two models translate the replayed data."""
    replayed = Validator(curriculum, world, lambda: None, replayed=True)
    own_tokens, replayed_tokens = (sum(part.tokens.sum() for part in each.plan.values()) for each in (own, replayed))
    return 1 + 2 * replayed_tokens / max(1, own_tokens)


def say_verdicts(standings: dict[str, Standing]) -> None:
    lines: dict[str, list[str]] = {}
    for name, standing in standings.items():
        key = standing.deciding[0]
        scores = f"{TITLES.get(key, key)} {standing.estimates[key].value:.1f} against {standing.floors[key].value:.1f}"
        caveat = ", but still weak" * (standing.verdict == "clearly better" and standing.is_weak)
        lines.setdefault(compared(standing.verdict, standing.floor) + caveat, []).append(f"{name} ({scores})")
    for verdict, figures in lines.items():
        say(f"On validation data, the model {verdict}: {listed(figures)}.")
    if any(standing.verdict in UNRELIABLE for standing in standings.values()):
        say("Do not rely on it there. Check your data, or try more data, more updates or a stronger parent.")


def _generated_directions(store: Store, tags: tuple[str, ...]) -> dict[str, bool]:
    """Those whose pairs came from no file, and so tell nothing of quality; with whether a model wrote the target."""
    made, real = dict[str, bool](), dict[str, bool]()
    for shard in store.split("valid").values():
        codes = [tag_among(code, tags) for code in shard.languages]
        directions = {f"{codes[a]}-{codes[b]}": a < b for a, b in shard.directions}
        (real if shard.sources else made).update(directions)
    return {direction: is_forward for direction, is_forward in made.items() if direction not in real}


def _row(direction: str, data: str, before: float | None, after: float, floor: float) -> list[str]:
    if before is None:  # the parent could not write this language
        return [direction, data, "-", f"{after:.1f}", "-", f"{floor:.1f}"]
    return [direction, data, f"{before:.1f}", f"{after:.1f}", f"{after - before:+.1f}", f"{floor:.1f}"]
