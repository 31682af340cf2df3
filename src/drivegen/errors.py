"""The errors that a user can act on. Anything else is a bug and keeps its traceback."""


class DrivegenError(Exception):
    """Bad input or options. The message is one sentence naming the cause and the remedy."""


class UnavailableError(DrivegenError):
    """A pretrained model cannot be had. Callers that can go on without it report the message."""
