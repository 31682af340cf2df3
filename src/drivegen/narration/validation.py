"""The paper's question, measured: does a VLM read a prediction as it reads the real future?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from drivegen.narration.futures import future_clip
from drivegen.narration.narrator import Narrator
from drivegen.narration.records import FIELDS, Accuracy, Agreement, Moment, Period, Validation
from drivegen.results import Meta, Result
from drivegen.sources import Clip

SHORTEST = 3  # frames; fewer show no motion
LASTING = ("camera", "environment", "time_of_day", "weather")  # a source's label holds throughout
SYNONYMS = {"sunny": "clear"}  # Waymo's word


class _Case(NamedTuple):
    meta: Meta
    real: Moment
    prediction: Moment
    blank: Moment


def validate(results: Sequence[Result], narrator: Narrator) -> Validation:
    """Compare each prediction's fields with its real future's, over the time that both cover."""
    compared = [result for result in results if len(_clips(result)[0].frames) >= SHORTEST]
    # Read lazily: every open clip holds a file descriptor.
    clips = (clip for result in compared for clip in _clips(result))
    told = narrator.narrate(clips, sentences=False, advice=False)

    cases: list[_Case] = []
    periods: dict[float, list[_Case]] = {}
    for index, result in enumerate(compared):
        real, prediction, blank = told[3 * index : 3 * index + 3]
        cases.append(_Case(result.meta, real, prediction, blank))
        timelines = real.timeline or [real], prediction.timeline or [prediction]
        for then, foreseen in zip(*timelines, strict=True):
            periods.setdefault(then.start, []).append(_Case(result.meta, then, foreseen, blank))

    edges = [*sorted(periods), max((case.real.end for case in cases), default=0.0)]

    notes = []
    if left_out := len(results) - len(compared):
        notes.append(f"{left_out} of {len(results)} clips have no real future to compare with.")
    if len({case.meta.drive for case in cases}) == 1:
        notes.append("The other-clip control needs clips from at least two drives.")
    return Validation(
        vlm=narrator.vlm.name,
        clips=len(cases),
        agreement=_agreements(cases),
        by_time=[Period(start, end, _agreements(periods[start])) for start, end in pairwise(edges)],
        accuracy=_accuracies(cases),
        notes=notes,
    )


def balanced_accuracy(labels: Sequence[str], answers: Sequence[str | None]) -> float:
    """The mean recall of the classes among `labels`: a constant answer scores 1 / classes."""
    right = Counter(label for label, answer in zip(labels, answers, strict=True) if label == answer)
    return fmean(right[label] / count for label, count in Counter(labels).items())


def _clips(result: Result) -> tuple[Clip, Clip, Clip]:
    """The real future, the prediction cut to the same length, and grey frames."""
    source, sample = result.real(), result.sample()
    real = future_clip(result, source[: len(sample)])
    blank = replace(real, frames=np.full_like(real.frames[:SHORTEST], 128))
    return real, future_clip(result, sample[: len(source)]), blank


def _agreements(cases: Sequence[_Case]) -> dict[str, Agreement]:
    return {name: _agreement(cases, name) for name in FIELDS if cases}


def _agreement(cases: Sequence[_Case], name: str) -> Agreement:
    real, prediction, blank = (
        np.array([getattr(case[column], name) for case in cases]) for column in (1, 2, 3)
    )
    drives = np.array([case.meta.drive for case in cases])
    # The other-clip control is its expectation: the mean over every future of another drive.
    others = [(real[drives != drive], value) for drive, value in zip(drives, real, strict=True)]
    chance = [np.mean(values == value) for values, value in others if len(values)]
    return Agreement(
        count=len(cases),
        prediction=fmean(prediction == real),
        blank=fmean(blank == real),
        other_clip=fmean(chance) if chance else None,
    )


def _accuracies(cases: Sequence[_Case]) -> dict[str, Accuracy]:
    accuracies = {}
    for name in LASTING:
        given = [(c.meta.labels | {"camera": c.meta.camera}).get(name, "").lower() for c in cases]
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
