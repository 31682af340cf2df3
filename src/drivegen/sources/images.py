"""Still pictures, and the folders of them that make a sequence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from drivegen.errors import DrivegenError
from drivegen.sources.naming import BDD100K, DIGITS, drive_in, natural_order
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
LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")


def load_picture(file: Path | bytes, size: int, name: str = "") -> Picture:
    """Decode a picture, upright and stretched to `size` × `size`."""
    try:
        with Image.open(
            BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS
        ) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise ValueError(f"it is {width}×{height}, and the limit is 8192×8192")
            image.decodermaxblock = 2**22  # libjpeg is slower when fed in small pieces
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
    pictures: list[str]  # file names, in order
    series: str = ""  # which of the folder's sequences, where it holds several
    fps: float | None = None

    @cached_property
    def source(self) -> str:
        return str(self.path.resolve() / self.series)

    def files(self) -> list[Path]:
        return [self.path / name for name in self.pictures]

    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        fps, notes = (self.fps, []) if self.fps else rate_of_untimed(reading)
        numbers = _frame_numbers(self.pictures) or range(len(self.pictures))
        shots = [
            (number / fps, partial(load_picture, path, reading.size))
            for number, path in zip(numbers, self.files(), strict=True)
        ]
        yield replace(Track.timed(self.cameras[0], shots), notes=notes)


def _frame_numbers(names: list[str]) -> list[int] | None:
    """The last number in each name, if those count frames; a missing file is then a gap."""
    numbers = [int(("0", *DIGITS.findall(name))[-1]) for name in names]
    in_turn = sum(later == earlier + 1 for earlier, later in pairwise(numbers))
    return numbers if in_turn >= 0.75 * (len(names) - 1) else None


def sequences(folder: Path, files: list[str], *, any_names: bool) -> list[ImageFolder]:
    """Pictures whose names differ only in a number, or with `any_names` all, failing those."""
    stems = {name: Path(name).stem.lower() for name in files if name.lower().endswith(SUFFIXES)}
    # BDD100K keeps one unrelated still from each video, all in one folder.
    names = [name for name, stem in stems.items() if not BDD100K.fullmatch(stem)]
    names.sort(key=lambda name: natural_order(stems[name]))
    varying = LAST_NUMBER if _frame_numbers(names) else DIGITS
    series: dict[str, list[str]] = defaultdict(list)
    for name in names:
        series[varying.sub("*", stems[name])].append(name)
    found = {pattern: members for pattern, members in series.items() if len(members) > 1}
    if 2 * sum(map(len, found.values())) < len(names) and any_names:
        found = {"": names}
    several = len(found) > 1
    return [
        ImageFolder(
            name=f"{folder.name}-{pattern.strip('*_-. ')}" if several else folder.name,
            path=folder,
            drive=drive_in(folder.name) or (folder.name if several else None),
            pictures=members,
            series=pattern if several else "",
            fps=5.0 if BDD100K.fullmatch(folder.name) else None,  # its tracking sets
        )
        for pattern, members in found.items()
    ]
