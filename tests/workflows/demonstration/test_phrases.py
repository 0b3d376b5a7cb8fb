import pytest

from mlpt.support.errors import UserError
from mlpt.text.language_names import language_of_name
from mlpt.text.languages import script_of
from mlpt.workflows.demonstration.phrases import choose_languages


def test_twenty_languages_span_many_scripts():
    assert len(set(map(script_of, choose_languages(20)))) >= 12


def test_a_hundred_languages_have_words_and_file_names_of_their_own():
    locales = choose_languages(100)
    assert len(locales) == 100
    assert [language_of_name(f"train.{language}") for language in locales] == list(locales)
    # CLDR lists both, but has no durations or units in them.
    assert not {"aa", "bas"} & locales.keys()


@pytest.mark.parametrize(("count", "message"), [(2, "at least 3"), (-1, "at least 3"), (1000, r"at most 1\d\d")])
def test_a_number_out_of_range_names_the_limit(count, message):
    with pytest.raises(UserError, match=message):
        choose_languages(count)
