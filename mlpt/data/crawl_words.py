"""mlpt's words, for datatrove in slurm/deduplicate.py. Its jobs import this class by name."""

from datatrove.utils.word_tokenizers import WordTokenizer

from mlpt.text.words import words


class Words(WordTokenizer):
    """datatrove's own need a library for each language, and lack most small languages."""

    def word_tokenize(self, text: str) -> list[str]:
        return words(text)

    def sent_tokenize(self, text: str) -> list[str]:
        return [text]

    def span_tokenize(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))]
