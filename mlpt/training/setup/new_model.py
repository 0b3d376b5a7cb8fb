"""What `auto` means for a model with no parent. docs/results.md has the runs that these rules were fitted to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import gcd

from mlpt.config import Config, Values, config_from
from mlpt.data.lexicons.dictionary import has_sound_dictionary
from mlpt.data.store import Store
from mlpt.model.transformer import outline
from mlpt.objectives.word_by_word import bridged_directions
from mlpt.text.vocabulary.training import MOST_FOR_ONE_LANGUAGE
from mlpt.training.setup.speed import Speed

_WIDTHS = 64, 96, 128, 192, 256, 384, 512, 768, 1024
_MOST_PARAMETERS_PER_TOKEN = 8  # of the data
_COST_OF_ALIGNING = 1.5  # it encodes the targets too, and back-translates
_PIECES_PER_WIDTH = 24  # for one language. With more, the logits would take most of a narrow model's time
_BATCH_PER_ROOT = 1.3  # of the run's tokens
_USUAL_WIDTH, _USUAL_STEPS, _USUAL_EXAMPLES = 128, 1300, 80
_USUAL_LR, _USUAL_MUON_FACTOR = 0.016, 1.8
_MOST_BRIDGED_LANGUAGES = 4  # each takes seconds for its dictionary, and a share of every update
_REMEMBERED_PASSES, _WEIGHT_DECAYS = 1.3, (0.05, 0.4)


@dataclass(frozen=True)
class Corpus:
    tokens: int
    has_pairs: bool
    unpaired_languages: int
    has_untrained_direction: bool  # between two languages that have pairs

    @property
    def needs_aligning(self) -> bool:
        return self.has_pairs and (self.has_untrained_direction or self.unpaired_languages > 0)

    @classmethod
    def of(cls, store: Store) -> "Corpus":
        shards = store.split("train").values()
        directions = {(shard.languages[a], shard.languages[b]) for shard in shards for a, b in shard.directions}
        sources, targets = ({each[side] for each in directions} for side in (0, 1))
        return cls(
            tokens=sum(column.tokens for shard in shards for column in shard.columns),
            has_pairs=bool(directions),
            unpaired_languages=len({code for shard in shards for code in shard.languages} - sources - targets),
            has_untrained_direction=any(a != b and (a, b) not in directions for a in sources for b in targets),
        )


_PLENTY = Corpus(2**60, has_pairs=True, unpaired_languages=0, has_untrained_direction=False)


def is_designed(values: Values) -> bool:
    """Whether any of the model's shape is left to these rules."""
    return any(values.get(key) == "auto" for key in _shape(_USUAL_WIDTH, _PLENTY))


def design(values: Values, store: Store, speed: Speed | None) -> Values:
    """The shape and the objectives."""
    corpus, draft = Corpus.of(store), config_from(values)
    if draft.sampling.max_passes is None:  # then no amount of data limits a run
        corpus = replace(corpus, tokens=_PLENTY.tokens)
    bridges = _bridges(values, store, corpus)
    start = values.get("objectives.backtranslation.start", 0)
    own_turn = 0.5 if start == "auto" else start
    hands_over = bridges and own_turn and values.get("objectives.backtranslation.weight")
    reads_text = not bridges and (not corpus.has_pairs or corpus.unpaired_languages > 0)
    lessons = {
        "objectives.mlm.weight": reads_text * (0.15 if corpus.has_pairs else 1),
        "objectives.contrastive.weight": 0.5 * corpus.needs_aligning,
        "objectives.adversarial.weight": 0.02 * (corpus.has_untrained_direction if bridges else corpus.needs_aligning),
        "objectives.word_by_word.weight": float(bridges),
        "objectives.word_by_word.stop": own_turn if hands_over else 1,
        "objectives.backtranslation.weight": 1 if bridges else 0.5,
        "objectives.backtranslation.start": own_turn if bridges else 0.7,
        "sampling.unpaired_share": 0.5 if bridges else 0.33,
        "train.linked_pieces": (corpus.has_pairs or bridges) and draft.train.pieces == "all",
    }
    translated = replace(corpus, has_pairs=corpus.has_pairs or bridges)
    return lessons | _largest_shape(values, translated, lambda _: len(store.vocabulary), speed)


def _bridges(values: Values, store: Store, corpus: Corpus) -> bool:
    """Whether the languages without pairs are taught word by word. A wrong dictionary would teach fluent nonsense."""
    weight = values.get("objectives.word_by_word.weight")
    if not weight or values.get("model.decoder_layers") == 0 or not (directions := bridged_directions(store)):
        return False
    is_worth_a_try = corpus.has_pairs and corpus.unpaired_languages <= _MOST_BRIDGED_LANGUAGES
    return weight != "auto" or (is_worth_a_try and all(has_sound_dictionary(store, *way) for way in directions))


def most_pieces(values: Values, speed: Speed | None) -> int:
    """For a vocabulary of one language, by the widest model that there is time for. No data is read yet."""
    if not is_designed(values):
        return MOST_FOR_ONE_LANGUAGE
    shape = _largest_shape(values, _PLENTY, lambda width: _PIECES_PER_WIDTH * width, speed)
    return min(MOST_FOR_ONE_LANGUAGE, _PIECES_PER_WIDTH * shape["model.width"])


def tokens_read(values: Values, draft: Config, pieces: int, speed: Speed | None) -> float:
    if speed:
        return speed.tokens(draft, pieces)
    train = draft.train
    is_batch_open = values.get("train.batch_tokens") == "auto"
    return (_BATCH_PER_ROOT * train.steps) ** 2 if is_batch_open else train.steps * train.batch_tokens


def batch_tokens(tokens: float) -> int:
    """The longer a run, the larger the updates that it can use without waste."""
    return 512 * min(2048, max(2, round(_BATCH_PER_ROOT * tokens**0.5 / 512)))


def rate(width: int, steps: float, examples: float, is_masked: bool) -> float:
    """An update with few `examples`, as of long sentences, is noisy, however many its tokens.

    So is one of mostly masked text, which predicts few of them.
    """
    shorter, fewer = min(1.4, (_USUAL_STEPS / steps) ** 0.4), min(1.0, max(0.5, (examples / _USUAL_EXAMPLES) ** 0.6))
    narrower = (_USUAL_WIDTH / width) ** (0.75 if width > _USUAL_WIDTH else 0.5)
    return _USUAL_LR * narrower * shorter * fewer * (0.5 if is_masked else 1)


def muon_factor(width: int) -> float:
    """Muon's own rate falls with the width more slowly than that of the embeddings."""
    return round(_USUAL_MUON_FACTOR * (width / _USUAL_WIDTH) ** 0.5, 2)


def weight_decay(muon_rate: float, steps_per_pass: float) -> float:
    """The weights then forget an update in a little more than one pass over the data."""
    least, most = _WEIGHT_DECAYS
    return round(min(most, max(least, 1 / (muon_rate * steps_per_pass * _REMEMBERED_PASSES))), 2)


def _fewest_tokens(parameters: int) -> float:
    """With fewer, a narrower model would be the better one. It is 1.5 for each of 1.5 million, 20 for a billion."""
    return 1.5 * parameters * (parameters / 1.5e6) ** 0.4


def _largest_shape(values: Values, corpus: Corpus, pieces: Callable[[int], int], speed: Speed | None) -> Values:
    draft = config_from(values).model
    if values.get("model.width") != "auto":
        return _shape(draft.width, corpus)
    first, *others = [width for width in _WIDTHS if width % (2 * draft.heads) == 0] or [draft.width]
    chosen = _shape(first, corpus)
    for width in others:
        config = config_from(values, shape := _shape(width, corpus))
        parameters = sum(each.numel() for each in outline(config.model, pieces(width)).parameters())
        tokens = tokens_read(values, config, pieces(width), speed) / (_COST_OF_ALIGNING if corpus.needs_aligning else 1)
        if parameters > _MOST_PARAMETERS_PER_TOKEN * corpus.tokens or tokens < _fewest_tokens(parameters):
            break
        chosen = shape
    return chosen


def _shape(width: int, corpus: Corpus) -> Values:
    layers = max(3, width // 64)
    shape = {
        "width": width,
        "heads": gcd(width // 2, max(4, width // 64)),
        "ffn_width": 2 * width if width <= 256 else width // 24 * 64,
        "encoder_layers": layers,
        "decoder_layers": max(2, layers // 2) * corpus.has_pairs,
        "positions": "hybrid" if corpus.has_pairs else "rotary",
    }
    return {f"model.{key}": value for key, value in shape.items()}
