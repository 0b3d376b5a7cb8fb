"""`mlpt search` across languages: each page of the English storybooks asks for its story in another language's folder.

    python tools/bench/folder_search.py STORYBOOKS [LANG ...]

STORYBOOKS is global-asp/sbc-source: a folder for each language, with a Markdown file for each story. The page is
right if the passage that is shown has one of its sentences.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

from mlpt.text.normalize import matching_key, normalize
from mlpt.text.sentences import split_sentences

MODEL = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def story_of(path: Path) -> str:
    return path.name.partition("_")[0]


def pages(folder: Path) -> dict[tuple[str, int], str]:
    """By story and number, without the title and the credits."""
    stories = {story_of(path): re.split(r"(?m)^##\s*$", path.read_text())[1:-1] for path in folder.glob("*.md")}
    return {(story, at): normalize(page) for story, own in stories.items() for at, page in enumerate(own)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("books", type=Path)
    parser.add_argument("languages", nargs="*", default=["de", "fr", "hi", "zh", "ar", "sw"])
    parser.add_argument("--model", default=MODEL)
    arguments = parser.parse_args()
    queries = {place: page for place, page in pages(arguments.books / "en").items() if page}
    folders = [arguments.books / language for language in arguments.languages]
    command = sys.executable, "-m", "mlpt", "search", arguments.model, "-", *folders, "--top", "10000", "--json"
    output = subprocess.check_output(command, input="\n".join(queries.values()).encode())
    answers = [json.loads(line)["hits"] for line in output.splitlines()]
    for folder in folders:
        translations, stories, passages = pages(folder), [], []
        for place, hits in zip(queries, answers, strict=True):
            if place in translations:
                best = next(hit for hit in hits if Path(hit["file"]).parent == folder)
                page, shown = matching_key(translations[place]), map(matching_key, split_sentences(best["text"]))
                stories.append(story_of(Path(best["file"])) == place[0])
                passages.append(stories[-1] and any(sentence in page for sentence in shown))
        found, placed = (sum(each) / len(each) for each in (stories, passages))
        print(f"{folder.name}: {len(stories)} queries, right story {found:.1%}, right page {placed:.1%}")


if __name__ == "__main__":
    main()
