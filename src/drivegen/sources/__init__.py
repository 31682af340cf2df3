"""Anything a user has becomes `Clip`s."""

from drivegen.sources.clip import Clip
from drivegen.sources.discovery import find_recordings
from drivegen.sources.prepared import Split
from drivegen.sources.reading import read_clips, read_recordings
from drivegen.sources.recording import Reading, Recording

__all__ = [
    "Clip",
    "Reading",
    "Recording",
    "Split",
    "find_recordings",
    "read_clips",
    "read_recordings",
]
