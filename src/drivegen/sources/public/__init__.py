"""Public datasets, as they lie after download."""

from pathlib import Path

from drivegen.sources.public import argoverse, comma, kitti, nuscenes
from drivegen.sources.recording import Recording


def find(folder: Path) -> list[Recording] | None:
    """The recordings in `folder` if it has a known layout, in which case it holds nothing else."""
    for layout in (nuscenes, kitti, argoverse, comma):
        if (recordings := layout.find(folder)) is not None:
            return recordings
    return None
