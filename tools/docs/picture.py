"""Draw the README's picture from a real session: python tools/docs/picture.py FOLDER

FOLDER is the one in which you followed docs/tutorial.md.
"""

import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

PICTURE = Path(__file__).resolve().parents[2] / "docs/session.svg"
SESSION = [
    "# This model learned German from 29,000 captions, then Czech from only 1,000.",
    'echo "A dog runs on the beach." | mlpt translate runs/czech --from en --to de',
    'echo "Žena v červeném tričku sedí na lavičce." | mlpt translate runs/czech --from cs --to en',
    "",
    "# Score its 8-bit export on 1,000 captions that it has never seen.",
    "mlpt translate exports/czech --from cs --to en multi30k/test_2016_flickr.cs.gz > output.en",
    "mlpt score --lang en output.en multi30k/test_2016_flickr.en.gz | head -2",
]


def main(folder: str) -> None:
    console = Console(record=True, width=96, markup=False, highlight=False)
    for line in SESSION:
        if not line or line.startswith("#"):
            console.print(line, style="yellow")
            continue
        console.print(Text.assemble(("$ ", "green"), (line, "bold")))
        console.print(subprocess.check_output(line, shell=True, cwd=folder, text=True), style="#8be9fd", end="")
    # Without its font from the web, the picture fetches nothing when it is shown.
    picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="mlpt"), flags=re.S)
    PICTURE.write_text(re.sub(r"(?m)\s+$", "", picture) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
