"""Still pictures, and the folders of them that make a sequence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from drivegen.errors import DrivegenError
from drivegen.sources.recording import (
    MAX_PIXELS,
    Picture,
    Reading,
    Recording,
    Track,
    rate_of_untimed,
)

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")  # Pillow hands some others to programs
DIGITS = re.compile(r"([0-9]+)")


def load_picture(file: Path | bytes, size: int, name: str = "") -> Picture:
    """Decode a picture, upright and stretched to `size` × `size`."""
    try:
        with Image.open(
            BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS
        ) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise ValueError(f"it is {width}×{height}, and the limit is 8192×8192")
            # A JPEG decodes at down to an eighth of its size for a fraction of the work.
            reduced = image.draft("RGB", (size, size))
            square = _rgb(image).resize(
                (size, size), Image.Resampling.BICUBIC, reduced[1] if reduced else None
            )
            if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) != 1:
                square.getexif()[ExifTags.Base.Orientation] = orientation
                ImageOps.exif_transpose(square, in_place=True)
    except Image.UnidentifiedImageError as error:
        raise DrivegenError(f"{name or file!s} is not a picture, and was left out.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DrivegenError(
            f"{name or file!s} cannot be read ({error}), and was left out."
        ) from error
    sideways = orientation in (5, 6, 7, 8)
    return Picture(np.asarray(square), height / width if sideways else width / height)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `2.png` before `10.png`."""
    return [int(part) if index % 2 else part for index, part in enumerate(DIGITS.split(name))]


def timed_pictures(camera: str, pictures: Sequence[tuple[float, Path]], size: int) -> Track:
    """The track of pictures that a dataset lists with their times. Missing ones leave a gap."""
    present = {path for _, path in pictures if path.is_file()}
    shots = [
        (time, partial(load_picture, path, size)) for time, path in pictures if path in present
    ]
    track = Track.timed(camera, shots)
    if missing := [path for _, path in pictures if path not in present]:
        track.notes.append(
            f"{len(missing)} of {len(pictures)} pictures are missing, starting with {missing[0]}."
        )
    return track


@dataclass(frozen=True, kw_only=True)
class ImageFolder(Recording):
    pictures: tuple[str, ...]  # file names, in order
    series: str = ""  # which of the folder's sequences, where it holds several

    @property
    def source(self) -> str:
        return str(self.path.resolve() / self.series)

    def files(self) -> list[Path]:
        return [self.path / name for name in self.pictures]

    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        fps, notes = rate_of_untimed(reading)
        shots = [
            (number / fps, partial(load_picture, path, reading.size))
            for number, path in zip(_frame_numbers(self.pictures), self.files(), strict=True)
        ]
        yield replace(Track.timed(self.cameras[0], shots), notes=notes)


def _frame_numbers(names: Sequence[str]) -> Sequence[int]:
    """The numbers in the names where they count frames, so that missing files leave a gap."""
    numbers = [int(("0", *DIGITS.findall(name))[-1]) for name in names]
    steps = np.diff(np.array(numbers, dtype=object))
    counting = len(steps) and min(steps) > 0 and np.mean(steps == 1) >= 0.75
    return numbers if counting else range(len(names))


def image_folders(folder: Path, names: list[str], fewest: int) -> list[ImageFolder]:
    """Sequences of at least `fewest` among `names`: those that differ only in their digits."""
    series: dict[str, list[str]] = defaultdict(list)
    for name in names:
        series[DIGITS.sub("*", Path(name).stem.lower())].append(name)
    found = {pattern: members for pattern, members in series.items() if len(members) > 1}
    if 2 * sum(map(len, found.values())) < len(names):  # names with no pattern
        found = {"": names}
    found = {pattern: members for pattern, members in found.items() if len(members) >= fewest}
    return [
        ImageFolder(
            name=folder.name + (f"-{pattern.strip('*_-. ')}" if len(found) > 1 else ""),
            path=folder,
            drive=folder.name if len(found) > 1 else None,
            pictures=tuple(sorted(members, key=lambda name: natural_order(name.lower()))),
            series=pattern if len(found) > 1 else "",
        )
        for pattern, members in found.items()
    ]
