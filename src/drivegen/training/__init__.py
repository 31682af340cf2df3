"""One resumable training loop for every model, on one device or many."""

from drivegen.training.settings import Settings
from drivegen.training.start import train
from drivegen.training.trainer import Progress

__all__ = ["Progress", "Settings", "train"]
