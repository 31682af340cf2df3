"""Score folders of generated videos, and compare them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from drivegen.errors import DrivegenError, UnavailableError
from drivegen.metrics.features import FeatureExtractor
from drivegen.metrics.i3d import load_i3d
from drivegen.metrics.inputs import read_inputs
from drivegen.metrics.measuring import Bench
from drivegen.metrics.options import Options
from drivegen.metrics.pairs import Inputs
from drivegen.metrics.records import Comparison, Difference, Evaluation, ScoredRun, figures
from drivegen.metrics.sharding import Team
from drivegen.metrics.summary import summarise
from drivegen.metrics.uncertainty import FEWEST_CLIPS, Estimate
from drivegen.metrics.vjepa import load_vjepa2
from drivegen.perceptual import Lpips, load_lpips

T = TypeVar("T")


def evaluate(
    folders: Sequence[Path],
    options: Options | None = None,
    *,
    extractor: FeatureExtractor | None = None,
    team: Team | None = None,
) -> Evaluation:
    """Score each folder that `generate` wrote, or each folder of videos against `options.real`.

    `extractor` replaces the network that `options` names. Every process of a `team` makes this
    call, measures its share of the clips and gets the whole result.
    """
    options, team = options or Options(), team or Team()
    network = extractor.network.name if extractor else options.features
    instruments = Instruments(options, team, extractor)
    runs = []
    for name, inputs in zip(_names(folders), read_inputs(folders, options, team), strict=True):
        bench, reasons = instruments.set_up(inputs)
        measured = team.map(bench.measure, inputs.pairs, f"Scoring {name}")
        runs.append(summarise(name, inputs, bench, measured, network, reasons))
    comparisons = [_compare(*first, *second) for first, second in combinations(runs, 2)]
    return Evaluation([run for run, _ in runs], comparisons, figures(network))


@dataclass
class Instruments:
    """The networks, each loaded when a run first needs it. A string says why one is missing."""

    options: Options
    team: Team
    given: FeatureExtractor | None

    @cached_property
    def extractor(self) -> FeatureExtractor | str:
        if self.given:
            return self.given
        if self.options.features == "vjepa2":
            return self._on_all(load_vjepa2)
        return self._on_all(lambda: load_i3d(self.options.i3d_weights))

    @cached_property
    def lpips(self) -> Lpips | str:
        return self._on_all(load_lpips)

    def _on_all(self, load: Callable[[], T]) -> T | str:
        """A network is used by every process or by none."""
        try:
            network, failure = load(), ""
        except UnavailableError as error:
            failure = str(error)
        return max(self.team.gather(failure)) or network

    def set_up(self, inputs: Inputs) -> tuple[Bench, dict[str, str]]:
        """The bench for one run, and why `fvd` or `lpips` cannot be measured on it."""
        bench = Bench(
            options=self.options,
            observed=inputs.observed,
            baselines=self.options.baselines and inputs.paired and inputs.observed > 0,
        )
        reasons = {}
        if self.options.wants("fvd"):
            sides = _lengths(inputs)
            # Too few clips spare the download, but a file that the user named is still checked.
            if min(map(len, sides)) < 2 and not self.options.i3d_weights:
                reasons["fvd"] = "It compares two sets, so it needs at least 2 clips in each."
            elif isinstance(extractor := self.extractor, str):
                reasons["fvd"] = extractor
            elif length := _fvd_length(sides, extractor):
                bench = replace(bench, extractor=extractor, fvd_frames=length)
            else:
                reasons["fvd"] = (
                    f"It needs 2 or more clips with at least {extractor.shortest} predicted "
                    "frames and as many real ones."
                )
        if self.options.wants("lpips") and inputs.paired and inputs.pairs:
            if isinstance(self.lpips, str):
                reasons["lpips"] = self.lpips
            else:
                bench = replace(bench, lpips=self.lpips)
        return bench, reasons


def _lengths(inputs: Inputs) -> list[list[int]]:
    """The frames to score in each real clip, and in each generated one, in ascending order."""
    sides = [[p for p in inputs.pairs if p.real], [p for p in inputs.pairs if p.samples]]
    return [sorted(pair.frames - inputs.observed for pair in side) for side in sides]


def _fvd_length(sides: list[list[int]], extractor: FeatureExtractor) -> int:
    """The longest that a third of the clips reach, and at least two. Shorter clips sit out."""
    usable = [[length for length in side if length >= extractor.shortest] for side in sides]
    if min(map(len, usable)) < 2:
        return 0
    length = min(side[-max(2, math.ceil(len(side) / 3))] for side in usable)
    return min(length, extractor.longest or length)


def _names(folders: Sequence[Path]) -> list[str]:
    """The shortest endings of the paths that tell all of them apart."""
    paths = [folder.resolve().parts for folder in folders]
    if not paths or len(set(paths)) < len(paths):
        raise DrivegenError("Name each folder to evaluate once.")
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1
    return ["/".join(parts[-depth:]) for parts in paths]


def _compare(
    first: ScoredRun, before: dict[str, Estimate], second: ScoredRun, after: dict[str, Estimate]
) -> Comparison:
    # FVD's bias depends on the count and the length, and PSNR on how far ahead it looks.
    shape = ("clips_by_step", "observed", "fps", "size", "paired", "fvd_real_clips", "fvd_frames")
    differences, reason = {}, None
    if any(getattr(first.protocol, key) != getattr(second.protocol, key) for key in shape):
        reason = "Their clips differ in number, length, rate or size."
    elif first.protocol.clips < FEWEST_CLIPS:
        reason = f"Noise can be judged from {FEWEST_CLIPS} clips up."
    else:
        for name in (name for name in before if name in after):
            change = after[name] - before[name]
            if interval := change.interval():
                beyond_noise = interval[0] > 0 or interval[1] < 0
                differences[name] = Difference(change.value, interval, beyond_noise)
    return Comparison(
        first=first.name,
        second=second.name,
        same_clips=first.protocol.paired
        and first.protocol.real_sha256 == second.protocol.real_sha256,
        differences=differences,
        reason=reason,
    )
