"""Pretrained files from Hugging Face: the local cache first, and no long wait when offline."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import huggingface_hub as hf

from drivegen.errors import DrivegenError, UnavailableError
from drivegen.progress import say

PATIENCE = 8.0  # seconds to wait for the hub's first answer
LONGEST_WAIT = 3600  # seconds, for any later one
SAFETENSORS = "model*.safetensors"
WEIGHTS = (SAFETENSORS, "pytorch_model*.bin")  # in order of preference


def fetch_file(repo: str, filename: str) -> Path:
    """The local path of one file of a hub repository, downloaded if need be."""
    cached = hf.try_to_load_from_cache(repo, filename)
    if isinstance(cached, str):
        return Path(cached)
    with _downloading(repo, filename):
        say(f"Downloading {repo}/{filename}")
        return Path(hf.hf_hub_download(repo, filename))


def find_config(name: str) -> Path:
    """The `config.json` of a transformers model, named by its folder or its hub repository."""
    if Path(name).is_dir():
        if not (config := Path(name, "config.json")).is_file():
            raise DrivegenError(f"{name} holds no config.json; name a model's own folder.")
        return config
    if Path(name).exists() or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise DrivegenError(f"{name} is neither a folder nor a hub name such as owner/model.")
    return fetch_file(name, "config.json")


def fetch_model(repo: str) -> Path:
    """The local folder of a transformers model: one copy of its weights, and none of its code."""
    folder = find_config(repo).parent
    if not Path(repo).is_dir() and not _holds_model(folder):
        with _downloading(repo, "config.json"):
            say(f"Downloading {repo}")
            # The weights come last, so that their presence shows that the rest is there.
            top_level = partial(hf.snapshot_download, repo, ignore_patterns="*/*")
            folder = Path(top_level(allow_patterns=["*.json", "*.jinja", "*.txt", "*.model"]))
            for pattern in WEIGHTS:
                if not _holds_model(folder):
                    top_level(allow_patterns=pattern)
    return folder


def _holds_model(folder: Path) -> bool:
    if not (folder / "tokenizer_config.json").exists():
        return False
    for pattern in WEIGHTS:
        if names := [file.stem for file in folder.glob(pattern)]:
            _, sharded, shards = names[0].rpartition("-of-")
            return len(names) >= (int(shards) if sharded else 1)
    return False


@contextmanager
def _downloading(repo: str, filename: str) -> Iterator[None]:
    # Mirrors advise a wait of decades, which overflows the HTTP client's clock.
    hf.constants.HF_HUB_ETAG_TIMEOUT = min(hf.constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    try:
        # Downloads retry for minutes, so ask once, briefly, whether the hub is there at all.
        hf.get_hf_file_metadata(hf.hf_hub_url(repo, filename), timeout=PATIENCE)
        yield
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        raise UnavailableError(
            f"{repo} is not on this machine and could not be downloaded "
            f"({type(error).__name__}); run `hf download {repo}` where huggingface.co is reachable."
        ) from error
