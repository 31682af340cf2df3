"""How the closed fields are asked of a VLM, and how its likelihoods become probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from drivegen.files import read_json

CALIBRATION = Path(__file__).with_name("calibration.json")


@dataclass(frozen=True)
class Question:
    text: str
    opening: str  # the start of the model's answer
    answers: dict[str, str]  # the ending that stands for each of the field's values


def _lettered(text: str, options: dict[str, str]) -> Question:
    letters = dict(zip(options, ascii_uppercase, strict=False))
    lines = [f"{letters[value]}. {option}" for value, option in options.items()]
    return Question("\n".join([text, *lines, "Answer with the letter."]), "Answer:", letters)


QUESTIONS = {
    # Asked only where flow shows no direction of travel.
    "camera": Question(
        "Does this car camera face the front, the left or the right?",
        "It faces the",
        {"front": "front", "front-left": "left", "front-right": "right"},
    ),
    "environment": _lettered(
        "Where is the car driving?",
        {
            "highway": "on a highway",
            "city": "in a city or a car park",
            "residential": "in a residential suburb",
            "rural": "on a rural road",
        },
    ),
    "time_of_day": Question(
        "Is it day, dusk or night?", "It is", {"day": "daytime", "dusk": "dusk", "night": "night"}
    ),
    "weather": Question(
        "What is the weather like?",
        "The weather is",
        {"clear": "clear", "cloudy": "cloudy", "rain": "rainy", "snow": "snowy", "fog": "foggy"},
    ),
}

PLACES = {
    "highway": "a highway",
    "city": "a city street",
    "residential": "a residential street",
    "rural": "a rural road",
}
TIMES = {"day": " during the day", "dusk": " at dusk", "night": " at night"}


def setting(values: Mapping[str, str]) -> str:
    """Place and time in words, as far as `values` gives them: "a highway at night"."""
    place = PLACES.get(values.get("environment", ""), "a road")
    return place + TIMES.get(values.get("time_of_day", ""), "")


def opening(values: Mapping[str, str]) -> str:
    """The start of a narration, with the paper's three facts: camera, environment and time."""
    return f"The {values['camera']} camera shows {setting(values)}"


@dataclass(frozen=True)
class Correction:
    """Undoes a model's liking for some answers whatever it sees: softmax(scale · log p + bias)."""

    scale: float = 1.0
    bias: tuple[float, ...] = (0.0,)

    def probabilities(self, log_likelihoods: NDArray[np.float32]) -> NDArray[np.float64]:
        logits = self.scale * log_likelihoods + np.array(self.bias)
        return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


def load_corrections(fingerprint: str) -> dict[str, Correction]:
    """By field: with those that were fitted to the weights with this fingerprint, if any were."""
    fitted = read_json(CALIBRATION, dict[str, dict[str, Correction]]).get(fingerprint, {})
    # A still picture says little of direction, and most cameras face ahead.
    prior = {"camera": Correction(bias=tuple(np.log([0.9, 0.05, 0.05])))}
    return dict.fromkeys(QUESTIONS, Correction()) | prior | fitted
