"""A model's raw output as clean sentences."""

import re

LOOSE_END = re.compile(r"(?:,| (?:a|an|and|in|of|on|or|the|to|with))+$")


def first_sentences(text: str, most: int) -> str:
    """Up to `most` sentences on one printable line. A cut-off one is closed if it stands alone."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    sentences = re.split(r"(?<=[.!?]) (?=[A-Z])", line)[:most]
    if not line or sentences[-1].rstrip("\"')").endswith((".", "!", "?")):
        return " ".join(sentences)
    return " ".join(sentences[:-1]) or LOOSE_END.sub("", line) + "."
