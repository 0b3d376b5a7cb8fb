"""Random sentences, and their translation into Cyrillic letter by letter."""

import random
from string import ascii_lowercase

_CYRILLIC = "".join(map(chr, range(0x430, 0x430 + 26)))
_LETTERS = str.maketrans(ascii_lowercase + ascii_lowercase.upper(), _CYRILLIC + _CYRILLIC.upper())


def sentences(count, seed=0):
    rng = random.Random(seed)
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(3, 7))) + "a" for _ in range(150)]
    return [" ".join(rng.choices(words, k=rng.randint(3, 16))).capitalize() + "." for _ in range(count)]


def translated(text):
    return text.translate(_LETTERS)
