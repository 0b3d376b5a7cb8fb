"""Data sets on the hub, or in a folder that `datasets` can load.

`datasets` would list a repository anew for each config, and stream its files in requests of 5 MB. A hundred workers
would pass the hub's rate limit at once. So a repository is listed once, and each file is fetched in one request.
"""

import glob
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from xxhash import xxh3_64_hexdigest

from mlpt.data.readers.table import GROUP_STRIDE, Records
from mlpt.support.console import say
from mlpt.support.errors import UserError, suggest
from mlpt.support.shared_work import Task, complete
from mlpt.support.storage import Record

PAUSES_SECONDS = 10, 60, 300  # before a download starts anew, once the hub's client has given it up


class HubFiles(Record):
    commit: str  # so that an upload during the job cannot mix two versions
    names: tuple[str, ...]
    options: dict[str, Any]  # for reading them, such as a table's separator
    scratch: Path  # holds each while it is read


class Dataset(Record):
    name: str
    config: str | None = None
    split: str = "train"
    revision: str | None = None
    files: HubFiles | None = None  # of one on the hub, once it is listed

    def __str__(self) -> str:
        return f"{self.name} ({self.config}, {self.split})" if self.config else f"{self.name} ({self.split})"

    @property
    def repository(self) -> str:
        return self.name.removeprefix("hf://datasets/")


class _Listing(Record):
    commit: str
    configs: list[dict[str, Any]]
    names: list[str]


def hub_files(dataset: Dataset, work: Path) -> HubFiles:
    """Processes that share the folder `work` share one listing of each repository."""
    stored = work / f"listing-{xxh3_64_hexdigest(repr((dataset.repository, dataset.revision)).encode())}.json"
    with _explained(dataset):
        complete([Task(stored, partial(_write_listing, dataset))])
        listing = _Listing.model_validate_json(stored.read_bytes())
        options = _config(dataset, listing.configs)
        names = _matching(listing, dataset.split, options.pop("data_dir", ""), options.pop("data_files", None))
        options = _for_reading(names[0], options)
    return HubFiles(commit=listing.commit, names=names, options=options, scratch=work.absolute())


def dataset_records(dataset: Dataset, first_file: int) -> Records:
    folder, datasets = Path(dataset.name), _library()
    with _explained(dataset):
        if dataset.files:
            for index, name in enumerate(dataset.files.names, first_file):
                yield from enumerate(_hub_records(dataset.repository, name, dataset.files), index * GROUP_STRIDE + 1)
        elif (folder / "dataset_dict.json").exists():
            yield from enumerate(datasets.load_from_disk(folder)[dataset.split], 1)
        elif (folder / "state.json").exists():
            yield from enumerate(datasets.load_from_disk(folder), 1)
        else:
            yield from enumerate(
                datasets.load_dataset(dataset.name, dataset.config, split=dataset.split, streaming=True), 1
            )


@cache
def _library() -> Any:
    datasets = import_module("datasets")  # seconds to load, and no other input needs it
    datasets.disable_progress_bars()
    import_module("huggingface_hub.utils").disable_progress_bars()
    return datasets


@contextmanager
def _explained(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries let those of their network and file readers through
        raise UserError(
            f"The data set {dataset} could not be read: {' '.join(str(error).split())[:400]} "
            "Check its name, config and split and the connection, then run the same command to continue."
        ) from None


def _write_listing(dataset: Dataset, draft: Path) -> None:
    from huggingface_hub import HfApi
    from huggingface_hub.hf_api import RepoFile
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff

    api, revision = HfApi(), quote(dataset.revision or "main", safe="")
    # `dataset_info` asks the same, but does not wait after a 429.
    url = f"{api.endpoint}/api/datasets/{dataset.repository}/revision/{revision}"
    answer = http_backoff("GET", url, params={"expand": ["sha", "cardData"]}, headers=build_hf_headers(), timeout=100)
    hf_raise_for_status(answer)
    commit, card = answer.json()["sha"], answer.json().get("cardData") or {}
    tree = api.list_repo_tree(dataset.repository, recursive=True, revision=commit, repo_type="dataset")
    names = [entry.path for entry in tree if isinstance(entry, RepoFile)]
    draft.write_text(_Listing(commit=commit, configs=card.get("configs") or [], names=names).model_dump_json(), "utf-8")


def _config(dataset: Dataset, configs: list[dict[str, Any]]) -> dict[str, Any]:
    """What the data set's card says of the chosen config."""
    by_name = {str(config["config_name"]): config for config in configs} or {"default": {}}
    usual = (name for name, own in by_name.items() if len(by_name) == 1 or name == "default" or own.get("default"))
    if not (name := dataset.config or next(usual, None)):
        raise UserError(f"it has several configs, such as {next(iter(by_name))}. List yours under `configs`.")
    if name not in by_name:
        raise UserError(f"it has no such config. {suggest(name, by_name)}")
    return dict(by_name[name])


def _for_reading(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Of all that a card may state, the settings of this file's format."""
    from datasets import BuilderConfig
    from datasets.load import import_main_class
    from datasets.packaged_modules import _PACKAGED_DATASETS_MODULES as modules

    settings = import_main_class(modules[kind][0]).BUILDER_CONFIG_CLASS if (kind := _kind(name)) else BuilderConfig
    own = {field.name for field in fields(settings)} - {field.name for field in fields(BuilderConfig)} - {"features"}
    return {key: value for key, value in options.items() if key in own}


def _matching(listing: _Listing, split: str, folder: str, stated: Any) -> list[str]:
    """The files of a split. `datasets` finds them by its own rules, among empty files in memory."""
    from datasets.data_files import get_data_patterns, resolve_pattern, sanitize_patterns
    from datasets.packaged_modules import _ALL_ALLOWED_EXTENSIONS
    from fsspec import filesystem

    memory, root = filesystem("memory"), f"/{listing.commit}/"
    if not memory.exists(root + listing.names[0]):
        for name in listing.names:
            memory.pipe_file(root + name, b"")
    base = f"memory://{root}{folder}"
    patterns = sanitize_patterns(stated) if stated else get_data_patterns(base)
    if split not in patterns:
        raise UserError(f"its splits are {', '.join(patterns)}.")
    names: list[str] = []
    for pattern in patterns[split]:
        with suppress(FileNotFoundError):  # of the usual patterns, few match
            names += [file.partition(root)[2] for file in resolve_pattern(pattern, base, _ALL_ALLOWED_EXTENSIONS)]
    if not names:
        raise UserError(f"no file matches {', '.join(patterns[split])}.")
    # Other files may lie among those of the data, such as a script or a list of checksums.
    ((kind, _),) = Counter(map(_kind, names)).most_common(1)
    return [name for name in dict.fromkeys(names) if _kind(name) == kind]


def _kind(name: str) -> str | None:
    from datasets.packaged_modules import _EXTENSION_TO_MODULE as formats

    return next((formats[suffix][0] for suffix in reversed(Path(name.lower()).suffixes) if suffix in formats), None)


def _hub_records(repository: str, name: str, files: HubFiles) -> Iterator[dict[str, Any]]:
    """A file is whole before its first record is read, so a broken download can neither lose nor double one."""
    with TemporaryDirectory(prefix="download-", dir=files.scratch) as folder:
        _download(repository, name, files.commit, folder)
        options = {"data_files": glob.escape(name), "cache_dir": f"{folder}/.cache", **files.options}
        yield from _library().load_dataset(folder, split="train", streaming=True, **options)


def _download(repository: str, name: str, commit: str, folder: str) -> None:
    """The client waits as long as a 429 asks, and goes on from where a connection broke, but only five times."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    for pause in (*PAUSES_SECONDS, None):
        try:
            hf_hub_download(repository, name, repo_type="dataset", revision=commit, local_dir=folder)
            return
        except Exception as error:
            is_refused = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404)
            if is_refused or pause is None:
                raise
            say(f"{repository}: {name} could not be fetched. Trying again in {pause} seconds.")
            time.sleep(pause)
