"""A VLM whose likelihoods are kept on disk, so that a benchmark pays for each picture once."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from drivegen.files import read_json, write_json
from drivegen.frames import Frames
from drivegen.narration.questions import Question
from drivegen.narration.vlm import Vlm


@dataclass(frozen=True)
class Unseen:
    """A glimpse that the model watches only if a question about it has no stored answer."""

    key: str
    watch: Callable[[], Any]


class Remembered:
    """Stands in for `vlm` where no sentence is written."""

    def __init__(self, vlm: Vlm, folder: Path) -> None:
        self.vlm, self.folder = vlm, folder
        folder.mkdir(parents=True, exist_ok=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.vlm, name)

    def study(self, examples: Sequence[tuple[Frames, str]]) -> None:
        self.vlm.study(examples)
        shown = [(glimpse.tobytes(), sentence) for glimpse, sentence in examples]
        self.lesson = digest(self.vlm.fingerprint(), self.vlm.start.model.dtype, shown)

    def watch(self, glimpses: Sequence[Frames]) -> list[Unseen]:
        return [
            Unseen(digest(self.lesson, each.tobytes()), cache(lambda g=each: self.vlm.watch([g])))
            for each in glimpses
        ]

    def watch_for_fields(self, glimpses: Sequence[Frames]) -> None:
        """Score the fields after any examples, to measure what the narrator avoids."""

    def score(self, glimpses: Sequence[Unseen], question: Question) -> np.ndarray:
        rows = []
        for glimpse in glimpses:
            path = self.folder / f"{digest(glimpse.key, question)}.json"
            if not path.exists():
                write_json(path, self.vlm.score(glimpse.watch(), question)[0].tolist())
            rows.append(read_json(path, list[float]))
        return np.array(rows, np.float32)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
