"""A model's raw output as clean sentences."""

import re


def first_sentences(text: str, most: int) -> str:
    """Up to `most` sentences on one printable line. One cut off ends at its last clause."""
    line = text.strip().partition("\n\n")[0]
    line = " ".join("".join(c if c.isprintable() else " " for c in line).split())
    sentences = re.split(r"(?<=[.!?]) (?=[A-Z])", line)[:most]
    if not line or sentences[-1].rstrip("\"')").endswith((".", "!", "?")):
        return " ".join(sentences)
    if len(sentences) > 1:
        return " ".join(sentences[:-1])
    return (line.rpartition(",")[0] or line) + "."
