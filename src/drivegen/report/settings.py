"""The settings of `meta.json`, in words that can leave the machine."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any


def describe_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    shown = dict(settings)
    for key in ("model", "scheme"):  # either may be a path
        shown[key] = last_part(shown.get(key))
    if plan := shown.get("controls"):
        shown["controls"] = "; ".join(map(_describe_cue, plan["cues"]))
    return {key.replace("_", " ").capitalize(): value for key, value in shown.items()}


def last_part(path: str | None) -> str | None:
    return path and (PureWindowsPath(path).name or path)  # which splits at both kinds of slash


def _describe_cue(cue: Mapping[str, float | None]) -> str:
    held = [f"{name} {cue[name]:g}" for name in ("steer", "speed") if cue[name] is not None]
    return f"from {cue['time']:g} s {', '.join(held) or 'the model chooses'}"
