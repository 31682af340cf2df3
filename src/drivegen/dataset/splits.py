"""Which drives are held out. A drive is never on both sides, and never changes sides by chance."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from drivegen.errors import DrivegenError
from drivegen.progress import counted
from drivegen.sources.prepared import Split

TEST_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Counts are of videos from each camera."""

    test_videos: int | None = None  # `None` holds out about a tenth of the drives
    train_videos: int | None = None  # `None` takes all the rest
    seed: int = 0


def videos_by_drive(recordings: Iterable[tuple[str, Sequence[str]]]) -> dict[str, int]:
    """From each recording's drive and cameras, how many videos a drive's busiest camera has."""
    cameras: dict[str, Counter[str]] = defaultdict(Counter)
    for drive, names in recordings:
        cameras[drive].update(names)
    return {drive: max(counts.values()) for drive, counts in cameras.items()}


def split_drives(
    videos: Mapping[str, int], settled: Mapping[str, Split], layout: Layout
) -> dict[str, Split]:
    """Keep the `settled` drives where they are, and fill each side from the rest in seeded order.

    Drives that neither side needs are left out.
    """
    kept = {drive: side for drive, side in settled.items() if drive in videos}
    afresh = _fill_sides(videos, {}, layout)
    # Shards settle parts of one plan, and each must arrive at the same whole.
    return afresh if kept.items() <= afresh.items() else _fill_sides(videos, kept, layout)


def _fill_sides(
    videos: Mapping[str, int], sides: dict[str, Split], layout: Layout
) -> dict[str, Split]:
    order = sorted(videos, key=lambda drive: _lot(drive, layout.seed))

    def fill(side: Split, wanted: int, weights: Mapping[str, int]) -> None:
        lacking = wanted - sum(weights[drive] for drive in sides if sides[drive] == side)
        free = [drive for drive in order if drive not in sides]
        room = len(free) - (side == "test" and "train" not in sides.values())
        for drive in free:
            if weights[drive] <= lacking and room > 0:
                sides[drive], lacking, room = side, lacking - weights[drive], room - 1
        if lacking > 0 and room > 0:  # no drive fits, so go over by as little as can be
            smallest = min((drive for drive in free if drive not in sides), key=weights.__getitem__)
            sides[smallest] = side

    if layout.test_videos is None:
        drives = min(len(videos), layout.train_videos or len(videos))
        fill("test", max(1, round(TEST_SHARE * drives)), dict.fromkeys(videos, 1))
    else:
        fill("test", layout.test_videos, videos)
    if layout.train_videos is None:
        return {drive: sides.get(drive, "train") for drive in videos}
    fill("train", layout.train_videos, videos)
    return sides


def check_layout(videos: Mapping[str, int], layout: Layout) -> None:
    most = sum(videos.values()) - min(videos.values())
    if (layout.test_videos or 0) > most:
        raise DrivegenError(
            f"--test-videos {layout.test_videos} leaves no drive to train on; with "
            f"{counted(len(videos), 'drive')} in the sources it can be at most {most}."
        )


def _lot(drive: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {drive!a}".encode()).digest()
