"""The Slurm scripts, DeepSpeed files and manifests that come with mlpt."""

from pathlib import Path

from mlpt.support.errors import UserError

# In a checkout, its folders are links to those at the top. A wheel holds their files.
FOLDER = Path(__file__).parents[1] / "files"


def shipped_files() -> list[Path]:
    """Relative to FOLDER."""
    return sorted(path.relative_to(FOLDER) for path in FOLDER.glob("*/[!.]*") if path.is_file())


def ds_config(name_or_path: str | Path) -> Path:
    """A DeepSpeed file of the user's, or else the shipped one that `zero2` or `zero2.json` names."""
    if (path := Path(name_or_path)).exists() and not path.is_dir():
        return path
    shipped = {file.stem: file for file in sorted((FOLDER / "ds_configs").glob("*.json"))}
    if found := shipped.get(str(name_or_path).removesuffix(".json")):
        return found
    raise UserError(f"There is no DeepSpeed file {name_or_path}. Give a path, or one of: {', '.join(shipped)}.")
