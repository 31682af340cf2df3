"""Which drives are held out. A drive is never on both sides, and never changes sides by chance."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from drivegen.errors import DrivegenError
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
    sides = {drive: side for drive, side in settled.items() if drive in videos}
    order = sorted(videos, key=lambda drive: _lot(drive, layout.seed))

    def fill(side: Split, wanted: int, weights: Mapping[str, int], spare: int) -> None:
        lacking = wanted - sum(weights[drive] for drive in sides if sides[drive] == side)
        free = [drive for drive in order if drive not in sides]
        room = len(free) - spare
        for drive in free:
            if weights[drive] <= lacking and room > 0:
                sides[drive], lacking, room = side, lacking - weights[drive], room - 1
        if lacking > 0 and room > 0:  # no drive fits, so go over by as little as can be
            sides[min((drive for drive in free if drive not in sides), key=weights.__getitem__)] = (
                side
            )

    spare = 0 if "train" in sides.values() else 1
    if layout.test_videos is None:
        share = max(1, round(TEST_SHARE * len(videos))) if len(videos) > 1 else 0
        fill("test", share, dict.fromkeys(videos, 1), spare)
    else:
        fill("test", layout.test_videos, videos, spare)
    if layout.train_videos is None:
        return dict.fromkeys(videos, "train") | sides
    fill("train", layout.train_videos, videos, 0)
    return sides


def check_layout(videos: Mapping[str, int], layout: Layout) -> None:
    most = sum(videos.values()) - min(videos.values())
    if (layout.test_videos or 0) > most:
        raise DrivegenError(
            f"--test-videos {layout.test_videos} leaves no drive to train on; with "
            f"{len(videos)} drive(s) in the sources it can be at most {most}."
        )


def _lot(drive: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {drive!a}".encode()).digest()
