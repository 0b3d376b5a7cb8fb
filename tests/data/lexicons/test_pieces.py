import numpy as np
import pytest

from mlpt.data.lexicons import pieces
from mlpt.data.lexicons.pieces import piece_links
from mlpt.data.lexicons.shortlist import Shortlist
from mlpt.support.errors import UserError
from tests.toy import Table, random_table, toy_store, toy_vocabulary

WORDS = 15


def cipher(seed, languages="en de", **options):
    """Each language has pieces of its own for the same words. With the pieces of each."""
    random, codes = np.random.default_rng(seed), languages.split()
    spellings = random.permutation(toy_vocabulary().text_ids[-45:]).reshape(-1, WORDS)[: len(codes)]
    texts = [random.integers(WORDS, size=random.integers(2, 6)) for _ in range(400)]
    return Table(codes, [[own[text].tolist() for own in spellings] for text in texts], **options), spellings


def strongest(links):
    return {piece: translation for _, piece, translation in sorted(zip(links.counts, *links[:2], strict=True))}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_large", [False, True])
def test_each_piece_is_linked_most_with_its_translation(tmp_path, monkeypatch, seed, is_large):
    if is_large:
        monkeypatch.setattr(pieces, "_MOST_TOKENS", 800)
        monkeypatch.setattr(pieces, "_TOKENS_AT_ONCE", 300)
    table, (english, german) = cipher(seed)
    found = strongest(piece_links(toy_store(tmp_path, table)))
    assert found == dict(zip([*english, *german], [*german, *english], strict=True))


def test_a_table_of_many_languages_links_each_with_the_first_and_may_have_empty_cells(tmp_path):
    table, (english, *others) = cipher(0, "en de fr")
    for number, row in enumerate(table.rows[::4]):
        row[number % 3] = []
    found = strongest(piece_links(toy_store(tmp_path, table)))
    assert [[found[piece] for piece in own] for own in others] == [english.tolist()] * 2


def test_a_shortlist_has_the_translations_of_every_direction_in_a_table(tmp_path):
    table, spellings = cipher(0, "en de fr")
    shortlist, names = Shortlist.of(toy_store(tmp_path, table)), np.array(toy_vocabulary().pieces)
    assert all({*shortlist.translations[one][:2], one} == {*word} for word in names[spellings].T for one in word)


def test_text_alone_has_no_links_and_no_shortlist(tmp_path):
    store = toy_store(tmp_path, random_table("en", 20))
    assert not len(piece_links(store).counts)
    with pytest.raises(UserError, match="no pairs"):
        Shortlist.of(store)


def test_a_shortlist_has_only_what_the_pairs_lead_into(tmp_path):
    table, (english, german) = cipher(0, one_way=True)
    shortlist, names = Shortlist.of(toy_store(tmp_path, table)), np.array(toy_vocabulary().pieces)
    assert shortlist.directions == {("en", "de")} and shortlist.pieces == {*names[german]}
    assert [shortlist.translations[name][0] for name in names[english]] == names[german].tolist()
