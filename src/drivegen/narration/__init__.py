"""What a vision-language model says about clips, how far to trust it, and advice drawn from it."""

from drivegen.narration.advice import load_advisor
from drivegen.narration.examples import Example, draw_examples, read_examples
from drivegen.narration.futures import predicted_clip
from drivegen.narration.measured import measure
from drivegen.narration.narrator import Narrator, load_narrator
from drivegen.narration.records import DEFAULT_VLM, FIELDS, NOTICE, Moment, Narration, Validation
from drivegen.narration.validation import validate

__all__ = [
    "DEFAULT_VLM",
    "FIELDS",
    "NOTICE",
    "Example",
    "Moment",
    "Narration",
    "Narrator",
    "Validation",
    "draw_examples",
    "load_advisor",
    "load_narrator",
    "measure",
    "predicted_clip",
    "read_examples",
    "validate",
]
