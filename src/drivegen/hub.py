"""Pretrained files from Hugging Face: the local cache first, and no long wait when offline."""

from pathlib import Path

import huggingface_hub as hf

from drivegen.errors import UnavailableError
from drivegen.progress import say

PATIENCE = 8.0  # seconds to wait for the hub's first answer


def fetch_file(repo: str, filename: str) -> Path:
    """The local path of one file of a hub repository, downloaded if need be."""
    cached = hf.try_to_load_from_cache(repo, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # Downloads retry for minutes, so ask once, briefly, whether the hub is there at all.
        hf.get_hf_file_metadata(hf.hf_hub_url(repo, filename), timeout=PATIENCE)
        say(f"Downloading {repo}/{filename}")
        return Path(hf.hf_hub_download(repo, filename))
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        raise UnavailableError(
            f"{repo} is not on this machine and could not be downloaded "
            f"({type(error).__name__}); run `hf download {repo}` where huggingface.co is reachable."
        ) from error
