"""Tags that mark entities, in the schemes BIO, IOB1, BIOES and BILOU."""

from collections.abc import Collection, Iterable, Sequence

OUTSIDE = "O"


def are_entity_tags(tags: Iterable[str]) -> bool:
    """Whether the tags mark spans of words, and not each word by itself as parts of speech do."""
    inside = set(tags) - {OUTSIDE}
    return bool(inside) and all(tag[:2] in ("B-", "I-", "E-", "S-", "L-", "U-", "B", "I") for tag in inside)


def entities(tags: Sequence[str]) -> set[tuple[str, int, int]]:
    """The type, start and end of each entity. As in seqeval and CoNLL's scorer, a stray I- starts one."""
    found: list[tuple[str, int, int]] = []
    is_open = False
    for place, tag in enumerate(tags):
        prefix, _, kind = tag.partition("-")
        if tag != OUTSIDE:
            continues = is_open and prefix in ("I", "E", "L") and found[-1][0] == kind
            found.append((kind, found.pop()[1] if continues else place, place + 1))
        is_open = prefix in ("B", "I")
    return set(found)


def well_formed(tags: Sequence[str], known: Collection[str]) -> list[str]:
    """The same entities, with each begun and ended as the scheme of the `known` tags demands."""
    prefixes, written = {tag[0] for tag in known}, [OUTSIDE] * len(tags)

    def first_known(*choices: str) -> str:
        return next((prefix for prefix in choices if prefix in prefixes), "I")

    first, last, single = first_known("B"), first_known("E", "L"), first_known("S", "U", "B")
    for kind, start, end in entities(tags):
        own = [single] if end - start == 1 else [first, *"I" * (end - start - 2), last]
        written[start:end] = (f"{prefix}-{kind}" if kind else prefix for prefix in own)
    return written


def continuations(known: Sequence[str]) -> list[int]:
    """For each tag, the place of the one that goes on with the same entity: I-PER for B-PER. Others stay."""
    places, are_entities = {tag: place for place, tag in enumerate(known)}, are_entity_tags(known)
    return [places.get(f"I{tag[1:]}", own) if are_entities and tag[0] == "B" else own for tag, own in places.items()]
