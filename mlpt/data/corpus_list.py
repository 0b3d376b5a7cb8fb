"""The YAML file that `--manifest` names: a list of corpora with their options."""

import glob
from pathlib import Path
from typing import Annotated, get_args

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from mlpt.data.readers.data_sets import Dataset
from mlpt.data.readers.files import AS_SAVED, Reading
from mlpt.data.sources import Columns, Corpus, Role, Treatment, corpora_of_files, split_argument
from mlpt.support.errors import UserError, suggest
from mlpt.support.yaml_files import parse_yaml
from mlpt.text.language_names import language_of_name
from mlpt.text.languages import canonical

_Words = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Entry(Treatment):
    files: _Words = ()
    dataset: str = ""
    configs: _Words = ()
    split: str = "train"
    revision: str | None = None
    language: str = ""
    columns: dict[str, str] = Field(default_factory=dict)
    directions: _Words = ()
    keep: _Words = ()
    varieties: _Words = ()


def read_corpus_list(path: Path, reading: Reading = AS_SAVED) -> list[Corpus]:
    """An entry's own encoding and sheet outrank those of `reading`."""
    corpora = []
    for role, entries in _parse(path).items():
        for number, entry in enumerate(entries, 1):
            try:
                corpora += _corpora(role, entry, path.parent, reading)
            except UserError as error:
                raise UserError(f"{path}, {role} entry {number}: {error}") from None
    return corpora


def _parse(path: Path) -> dict[Role, list[_Entry]]:
    tree = parse_yaml(path.read_bytes(), str(path), as_strings=True)
    try:
        return TypeAdapter(dict[Role, list[_Entry]]).validate_python(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        where = " ".join(f"entry {step + 1}" if isinstance(step, int) else step for step in problem["loc"])
        if problem["type"] == "extra_forbidden":
            reason = f"no such key. {suggest(str(problem['loc'][-1]), _Entry.model_fields)}"
        elif len(problem["loc"]) < 3 or problem["loc"][1] == "[key]":
            reason = f"expected lists of entries such as `- files: train.de` under {', '.join(get_args(Role))}."
        else:
            reason = f"{problem['msg']}."
        raise UserError(f"{path}, {where.removesuffix(' [key]') or 'top level'}: {reason}") from None


def _corpora(role: Role, entry: _Entry, folder: Path, reading: Reading) -> list[Corpus]:
    if bool(entry.files) == bool(entry.dataset):
        raise UserError("give either `files` or `dataset`.")
    if entry.files and (misplaced := entry.model_fields_set & {"configs", "split", "revision"}):
        raise UserError(f"`{min(misplaced)}` belongs to a `dataset`, not to `files`. Remove it.")
    if entry.join_lines and role != "mono":
        raise UserError("`join_lines` is only for monolingual text. Remove it.")
    own = entry.model_dump(include=set(Treatment.model_fields), exclude_defaults=True)
    treatment = Treatment(**reading.model_dump() | own | {"varieties": reading.varieties + entry.varieties})
    titles = entry.columns or ({entry.language: ""} if entry.language else {})
    columns = tuple((canonical(code, treatment.varieties), title) for code, title in titles.items())
    if entry.dataset:
        return _dataset_corpora(role, entry, folder, columns, treatment)
    matches = [_matches(pattern, columns, folder, treatment.varieties) for pattern in entry.files]
    # `[part*.en, part*.de]` pairs the first match of each pattern, then the second, and so on.
    paired = role != "mono" and len(matches) > 1 and len({len(found) for found in matches}) == 1
    groups = zip(*matches, strict=True) if paired else [[file for found in matches for file in found]]
    return [corpus for group in groups for corpus in corpora_of_files(role, list(group), treatment)]


def _matches(argument: str, columns: Columns, folder: Path, varieties: tuple[str, ...]) -> list[tuple[Columns, Path]]:
    own_columns, pattern = split_argument(argument, varieties)
    names = sorted(glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True))  # noqa: PTH207
    if not names:
        raise UserError(f"no file matches {pattern}. Paths start from the manifest's folder, {folder}.")
    return [(own_columns or columns, folder / name) for name in names]


def _dataset_corpora(role: Role, entry: _Entry, folder: Path, columns: Columns, treatment: Treatment) -> list[Corpus]:
    local = folder / entry.dataset
    name = str(local) if local.is_dir() else entry.dataset
    corpora = []
    for config in entry.configs or (None,):
        language = language_of_name(config, treatment.varieties) if config and role == "mono" else None
        dataset = Dataset(name=name, config=config, split=entry.split, revision=entry.revision)
        own_columns = columns or (((language, ""),) if language else ())
        corpora.append(Corpus(role=role, dataset=dataset, columns=own_columns, is_table=True, treatment=treatment))
    return corpora
