"""The paper's question, measured: does a VLM read a prediction as it reads the real future?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from drivegen.narration.futures import future_clip
from drivegen.narration.narrator import Narrator
from drivegen.narration.records import FIELDS, Accuracy, Agreement, Moment, Period, Validation
from drivegen.results import Result
from drivegen.sources import Clip

SHORTEST = 3  # frames; fewer show no motion
LASTING = ("camera", "environment", "time_of_day", "weather")  # a source's label holds throughout
SYNONYMS = {"sunny": "clear"}  # Waymo's word


class _Case(NamedTuple):
    drive: str
    real: Moment
    prediction: Moment
    blank: Moment


def validate(results: Sequence[Result], narrator: Narrator) -> Validation:
    """Compare each prediction's fields with its real future's, over the time that both cover."""
    pairs = [_pair(result) for result in results]
    pairs = [(real, prediction) for real, prediction in pairs if len(real.frames) >= SHORTEST]
    reals = [real for real, _ in pairs]
    # Each result's clips stay together, since the examples shown depend on the drive.
    clips = [clip for real, prediction in pairs for clip in (real, prediction, _blank(real))]
    told = narrator.narrate(clips, sentences=False, advice=False)
    cases = [_Case(real.drive, *told[3 * i : 3 * i + 3]) for i, real in enumerate(reals)]

    periods: dict[float, list[_Case]] = {}
    for case, real, prediction in zip(cases, told[::3], told[1::3], strict=True):
        for then, foreseen in zip(
            real.timeline or [real], prediction.timeline or [prediction], strict=True
        ):
            periods.setdefault(then.start, []).append(case._replace(real=then, prediction=foreseen))

    notes = []
    if left_out := len(results) - len(pairs):
        notes.append(f"{left_out} of {len(results)} clips have no real future to compare with.")
    if len({case.drive for case in cases}) == 1:
        notes.append("The other-clip control needs clips from at least two drives.")
    return Validation(
        vlm=narrator.vlm.name,
        clips=len(cases),
        agreement=_agreements(cases),
        by_time=[
            Period(start, max(case.real.end for case in group), _agreements(group))
            for start, group in sorted(periods.items())
        ],
        accuracy=_accuracies(cases, reals),
        notes=notes,
    )


def balanced_accuracy(labels: Sequence[str], answers: Sequence[str | None]) -> float:
    """The mean recall of the classes among `labels`: a constant answer scores 1 / classes."""
    right = Counter(label for label, answer in zip(labels, answers, strict=True) if label == answer)
    return fmean(right[label] / count for label, count in Counter(labels).items())


def _pair(result: Result) -> tuple[Clip, Clip]:
    real, sample = result.real(), result.sample()
    return future_clip(result, real[: len(sample)]), future_clip(result, sample[: len(real)])


def _blank(clip: Clip) -> Clip:
    return replace(clip, frames=np.full_like(clip.frames[:SHORTEST], 128))


def _agreements(cases: Sequence[_Case]) -> dict[str, Agreement]:
    return {name: _agreement(cases, name) for name in FIELDS if cases}


def _agreement(cases: Sequence[_Case], name: str) -> Agreement:
    real, prediction, blank = (
        np.array([getattr(case[column], name) for case in cases]) for column in (1, 2, 3)
    )
    drives = np.array([case.drive for case in cases])
    # The other-clip control is its expectation: the mean over every future of another drive.
    others = [(real[drives != drive], value) for drive, value in zip(drives, real, strict=True)]
    chance = [np.mean(values == value) for values, value in others if len(values)]
    return Agreement(
        count=len(cases),
        prediction=fmean(prediction == real),
        blank=fmean(blank == real),
        other_clip=fmean(chance) if chance else None,
    )


def _accuracies(cases: Sequence[_Case], clips: Sequence[Clip]) -> dict[str, Accuracy]:
    accuracies = {}
    for name in LASTING:
        given = [(clip.labels | {"camera": clip.camera}).get(name, "").lower() for clip in clips]
        given = [SYNONYMS.get(label, label) for label in given]
        known = [(x, case) for x, case in zip(given, cases, strict=True) if x in FIELDS[name]]
        if labels := [label for label, _ in known]:
            accuracies[name] = Accuracy(
                count=len(labels),
                classes=len(set(labels)),
                real=balanced_accuracy(labels, [getattr(case.real, name) for _, case in known]),
                prediction=balanced_accuracy(
                    labels, [getattr(case.prediction, name) for _, case in known]
                ),
            )
    return accuracies
