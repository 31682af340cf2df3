"""The built-in drive: a seeded world that we render ourselves, so its motion is known exactly."""

from drivegen.sources.rendered.camera import CAMERAS, Camera
from drivegen.sources.rendered.drive import RenderedDrive, render_drive
from drivegen.sources.rendered.folder import write_drives
from drivegen.sources.rendered.light import TIMES_OF_DAY, WEATHERS
from drivegen.sources.rendered.road import ENVIRONMENTS

__all__ = [
    "CAMERAS",
    "ENVIRONMENTS",
    "TIMES_OF_DAY",
    "WEATHERS",
    "Camera",
    "RenderedDrive",
    "render_drive",
    "write_drives",
]
