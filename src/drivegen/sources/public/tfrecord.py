"""TFRecord framing and the protobuf wire format, which is all that Waymo v1 needs of TensorFlow."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO

MAX_RECORD = 2**28  # bytes; a Waymo frame has about 5 MB
VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def checksum(data: bytes) -> bytes:
    """The masked CRC32C that follows a record's length, and its payload."""
    import google_crc32c  # imported here so that training runs where it is missing

    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def records(file: BinaryIO) -> Iterator[bytes]:
    """Each payload. Raises `ValueError` at the first one that is not intact."""
    while header := file.read(12):
        if checksum(header[:8]) != header[8:]:
            raise ValueError("a record's length fails its checksum")
        length = int.from_bytes(header[:8], "little")
        if length > MAX_RECORD:
            raise ValueError(f"a record claims {length:,} bytes")
        payload, stored = file.read(length), file.read(4)
        if len(stored) < 4:
            raise ValueError("it ends in the middle of a record")
        if checksum(payload) != stored:
            raise ValueError("a record fails its checksum")
        yield payload


class Message:
    """A protobuf message's fields by number. Raises `ValueError` if it is malformed."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._numbers: dict[int, int] = {}
        self._chunks: dict[int, list[memoryview]] = defaultdict(list)
        view, at = memoryview(data), 0
        while at < len(view):
            tag, at = _varint(view, at)
            field, kind = divmod(tag, 8)
            if kind == VARINT:
                self._numbers[field], at = _varint(view, at)
                continue
            if kind == BYTES:
                length, at = _varint(view, at)
            elif kind in (FIXED64, FIXED32):
                length = 8 if kind == FIXED64 else 4
            else:
                raise ValueError(f"a field has wire type {kind}")
            if at + length > len(view):
                raise ValueError("a field runs past its message")
            self._chunks[field].append(view[at : at + length])
            at += length

    def number(self, field: int) -> int:
        return self._numbers.get(field, 0)

    def data(self, field: int) -> bytes:
        """All the field's bytes, so that repeated doubles read alike packed and unpacked."""
        return b"".join(self._chunks[field])

    def text(self, field: int) -> str:
        return self.data(field).decode()

    def message(self, field: int) -> "Message":
        return Message(self.data(field))

    def messages(self, field: int) -> list["Message"]:
        return [Message(chunk) for chunk in self._chunks[field]]


def _varint(view: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a number does not end")
