"""What an evaluation returns. Every dictionary of scores is keyed by a figure's name."""

from collections import defaultdict
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from drivegen.frames import Frames

FORMAT = 1
ALWAYS_PRESENT = ("fvd", "kvd", "psnr", "ssim", "lpips", "motion_ratio")


class Figure(NamedTuple):
    label: str
    better: Literal["lower", "higher"] | None
    digits: int
    meaning: str


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One predictor's figures. Those that could not be computed are absent."""

    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # 95%, from resampling clips
    by_step: dict[str, list[float]]  # psnr, ssim and lpips at each predicted frame
    by_window: dict[str, list[float | None]]  # fvd and motion_ratio in consecutive windows

    def document(self) -> dict[str, Any]:
        bare = dict.fromkeys(ALWAYS_PRESENT) | self.values
        return bare | _fields(self, but=("values",))


@dataclass(frozen=True, kw_only=True)
class Network:
    """Which network gave the features. Only scores that agree in all of this are comparable."""

    name: str
    weights: str  # where they came from
    sha256: str
    precision: str


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """What was scored. Two scores are comparable only where these agree."""

    clips: int
    paired: bool  # whether each generated clip has a real future of its own
    observed: int  # frames before the predicted ones
    frames: int  # predicted frames scored in the longest clip
    fps: float
    size: int
    clips_by_step: list[int]  # how many clips reach each predicted frame
    window: int  # frames in each step of `by_window`
    fvd_clips: int
    fvd_real_clips: int
    fvd_frames: int  # FVD needs clips of one length
    floor_clips: int  # on each side of the floor, and of the figure for half the clips
    network: Network | None
    lpips: str | None  # its backbone and precision
    real_sha256: str  # of the real frames; runs that share it share their baselines


@dataclass(frozen=True, kw_only=True)
class ScoredClip:
    name: str
    frames: int
    values: dict[str, float]  # psnr, ssim, lpips, motion_ratio, replayed and psnr_over_freeze


@dataclass(frozen=True, kw_only=True)
class Example:
    """A clip to show. Both videos hold `protocol.observed` frames, then the scored ones."""

    clip: ScoredClip
    real: Frames
    generated: Frames
    aspect: float


@dataclass(frozen=True, kw_only=True)
class ScoredRun:
    """One folder of generated videos."""

    name: str
    settings: dict[str, Any]  # `generate`'s; empty for other videos
    protocol: Protocol
    scores: Scores
    baselines: dict[str, Scores]  # freeze, flow and replay on the same clips
    floor: float | None  # half of the real clips against the other half
    reasons: dict[str, str]  # why a figure, `baselines`, `floor` or `intervals` is absent
    left_out: dict[str, str]  # why, by clip
    notes: list[str]
    per_clip: list[ScoredClip]
    best: list[Example]  # by `psnr_over_freeze`, or by PSNR where there are no baselines
    worst: list[Example]

    def document(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "clips": self.protocol.clips,
            **self.scores.document(),
            "baselines": {name: scores.document() for name, scores in self.baselines.items()},
            **_fields(self, but=("name", "scores", "baselines", "best", "worst")),
        }


@dataclass(frozen=True)
class Difference:
    value: float  # the second run's figure minus the first's
    interval: tuple[float, float]
    beyond_noise: bool  # the interval leaves out zero


@dataclass(frozen=True, kw_only=True)
class Comparison:
    first: str
    second: str
    same_clips: bool  # and so compared clip by clip, which sees smaller differences
    differences: dict[str, Difference]
    reason: str | None  # why there are none


@dataclass(frozen=True)
class Evaluation:
    runs: list[ScoredRun]
    comparisons: list[Comparison]  # every pair of runs
    figures: dict[str, Figure]  # in the order to show them; the Fréchet distance is first

    def groups(self) -> list[list[ScoredRun]]:
        """The runs by the real clips that they were scored on. A group shares its baselines."""
        groups = defaultdict(list)
        for run in self.runs:
            groups[run.protocol.real_sha256, run.protocol.observed].append(run)
        return list(groups.values())

    def document(self) -> dict[str, Any]:
        """What `evaluate --json` prints: the first run, and all of them if there are several."""
        document = {"format": FORMAT, **self.runs[0].document()}
        if len(self.runs) > 1:
            document["runs"] = [run.document() for run in self.runs]
            document["comparisons"] = self.comparisons
        return document


def figures(network: str = "i3d") -> dict[str, Figure]:
    """Every figure. Only I3D's distances are called FVD and KVD."""
    fd, kd = distance_names(network)
    frechet, kernel = ("FVD", "KVD") if network == "i3d" else (f"FD-{network}", f"KD-{network}")
    return {
        fd: Figure(frechet, "lower", 1, "Fréchet distance of predicted from real clips"),
        kd: Figure(kernel, "lower", 1, "Kernel distance; negative on few paired clips"),
        "psnr": Figure("PSNR", "higher", 2, "dB against the real future, mean over frames"),
        "ssim": Figure("SSIM", "higher", 3, "Structural similarity; 1 is identical"),
        "lpips": Figure("LPIPS", "lower", 3, "Perceptual distance on VGG-16; 0 is identical"),
        "motion_ratio": Figure("Motion", None, 2, "Predicted over real motion; 1 is right"),
        "replayed": Figure(
            "Replayed", "lower", 2, "Share of late frames that repeat an observed one"
        ),
        f"{fd}_with_observed": Figure(
            f"{frechet} with observed", "lower", 1, "FDM's variant, flattered by the real frames"
        ),
        f"{fd}_halves": Figure(
            f"{frechet} of halves", "lower", 1, "Half of the clips against the real other half"
        ),
        "diversity_psnr": Figure("Samples' PSNR", None, 2, "Between two futures of one clip"),
        "diversity_lpips": Figure("Samples' LPIPS", None, 3, "Between two futures of one clip"),
    }


def distance_names(network: str) -> tuple[str, str]:
    """The keys of the Fréchet and the kernel distance."""
    return ("fvd", "kvd") if network == "i3d" else (f"fd_{network}", f"kd_{network}")


def _fields(record: Any, but: tuple[str, ...]) -> dict[str, Any]:
    return {f.name: getattr(record, f.name) for f in fields(record) if f.name not in but}
