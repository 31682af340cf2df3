"""Networks and their diffusion maths, and the folders that they are kept in."""

from drivegen.models.interface import Control, SampleOptions, Task, VideoModel
from drivegen.models.store import STARTER, identify, load_model, new_model, save_model

__all__ = [
    "STARTER",
    "Control",
    "SampleOptions",
    "Task",
    "VideoModel",
    "identify",
    "load_model",
    "new_model",
    "save_model",
]
