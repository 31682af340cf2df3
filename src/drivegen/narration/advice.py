"""The paper's next step: a language model turns a narration into advice for the driver."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from drivegen.errors import DrivegenError
from drivegen.hub import find_config
from drivegen.narration.endpoint import TIMEOUT, Endpoint
from drivegen.narration.prose import first_sentences
from drivegen.narration.questions import setting
from drivegen.narration.records import Narration
from drivegen.progress import track

MOTIONS = {
    "stopped": "stopped",
    "straight": "going straight",
    "left": "turning left",
    "right": "turning right",
}
PACES = {"speeding up": " and speeding up", "slowing": " and slowing"}
WEATHERS = {"rain": " in rain", "snow": " in snow", "fog": " in fog"}


class Advisor(Protocol):
    batch: int  # prompts to a call

    def reply(self, prompts: Sequence[tuple[str, str]]) -> list[str]:
        """Answer each (question, opening). A model that can be made to starts with the opening."""


def load_advisor(name: str, model: str | None = None, timeout: float = TIMEOUT) -> Advisor:
    """A language model by hub name or folder, or an OpenAI-compatible URL and its `model`."""
    if "://" in name:
        return Endpoint(name, model or "", timeout)
    if model:
        raise DrivegenError("--advisor-model goes with a URL; give a local model to --advisor.")
    find_config(name)  # before the slow import
    from drivegen.narration.language_model import load_language_model

    return load_language_model(name)


def advise(narrations: Sequence[Narration], advisor: Advisor) -> list[Narration]:
    """`narrations` with advice. If the advisor fails, the rest are kept and carry its reason."""
    advised: list[Narration] = []
    try:
        for first in track(range(0, len(narrations), advisor.batch), "Advising"):
            batch = narrations[first : first + advisor.batch]
            for each, text in zip(batch, advisor.reply([*map(_prompt, batch)]), strict=True):
                advised.append(replace(each, advice=first_sentences(text, 2)))
    except DrivegenError as error:
        advised += [replace(each, no_advice=str(error)) for each in narrations[len(advised) :]]
    return advised


def _prompt(narration: Narration) -> tuple[str, str]:
    """The opening restates the facts, which keeps a small model's advice to them."""
    values = narration.values()
    doing = MOTIONS.get(values.get("motion", ""), "driving") + PACES.get(values.get("pace", ""), "")
    situation = f"{doing} on {setting(values)}{WEATHERS.get(values.get('weather', ''), '')}"
    question = (
        f"{narration.narration or ''} The car is {situation}. Going only by these facts, "
        "what should the driver do to stay safe? Answer in one sentence."
    )
    return question.lstrip(), f"While {situation}, the driver should"
