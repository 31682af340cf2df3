"""Video frames by way of FFmpeg, each with its time, checked for damage as they are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count, islice, takewhile
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from drivegen.errors import DrivegenError
from drivegen.sources.recording import MAX_PIXELS, Load
from drivegen.sources.scaling import Scaler
from drivegen.sources.timeline import usual_step

SLACK = 0.5  # seconds by which a whole file may fall short of the length that it declares
SEEK_MARGIN = 3.0  # seconds; some containers land after the time that is asked for


@contextmanager
def open_video(path: Path, size: int, threads: int) -> Iterator["Decoder"]:
    with path.open("rb") as file:
        empty = not file.read(1)
    if empty:
        raise DrivegenError(f"{path} is empty; copy or download it again.")
    try:
        # A playlist posing as a video must not reach the network.
        with av.open(path, container_options={"protocol_whitelist": "file"}) as container:
            yield Decoder(path, container, size, threads)
    except av.FFmpegError as error:
        raise DrivegenError(
            f"{path} is cut off, damaged or not a video ({error.strerror}); "
            "copy or download it again."
        ) from error


class Decoder:
    """One pass over a file's first moving picture."""

    def __init__(self, path: Path, container: InputContainer, size: int, threads: int) -> None:
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if cover not in stream.disposition]
        if not streams or streams[0].codec_context is None or container.format.name == "tty":
            holds = "sound but no video" if container.streams.audio else "no video"
            raise DrivegenError(f"{path} holds {holds}; give a video, a .npy clip or a folder.")
        self.path, self.container, self.stream = path, container, streams[0]
        self.codec = self.stream.codec_context
        if self.codec.width * self.codec.height > MAX_PIXELS:
            raise DrivegenError(
                f"{path} is {self.codec.width}×{self.codec.height}, and the limit is 8192×8192."
            )
        self.codec.options = {"max_pixels": str(2 * MAX_PIXELS)}  # a stream may grow midway
        self.codec.thread_type, self.codec.thread_count = "AUTO", min(threads, 8)
        self.picture = Scaler(size, float(self.stream.sample_aspect_ratio or 1)).picture
        self.tick = float(self.stream.time_base or 0)  # seconds
        self.notes: list[str] = []
        self.bare = bool(container.format.flags & av.format.Flags.no_timestamps.value)

    def numbered(self) -> Iterator[Load]:
        """Every frame in order, for a bare stream, which carries no times."""
        frames = self._frames(self.container.demux(self.stream))
        return (partial(self.picture, frame) for frame in frames)

    def timed(self, start: float) -> tuple[float, Iterator[tuple[float, Load]]]:
        """The usual step, and frames by seconds since the first, from `start` or earlier."""
        packets = self._packets()
        head = list(islice(packets, 48))
        stamps = [packet.pts if packet.dts is None else packet.dts for packet in head]
        times = [stamp * self.tick for stamp in stamps if stamp is not None]
        step = usual_step(times, 1 / float(self.stream.guessed_rate or 10))
        frames = self._stamped(chain(head, packets), step)
        first = next(frames, None)
        if first is None:
            return step, iter([])
        origin = first[0]
        frames = chain([first], frames)
        if start > SEEK_MARGIN:
            frames = self._from(origin + start, origin, step)
        return step, ((time - origin, partial(self.picture, frame)) for time, frame in frames)

    def _from(
        self, time: float, origin: float, step: float
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """Seek ever further back, until decoding begins before `time`."""
        earlier = (time - SEEK_MARGIN * 4**power for power in count())
        for target in (*takewhile(lambda at: at > origin, earlier), origin, origin - SEEK_MARGIN):
            try:
                self.container.seek(round(target / self.tick), stream=self.stream)
            except av.FFmpegError:  # some containers refuse a time beyond either end
                continue
            frames = self._stamped(self._packets(), step)
            first = next(frames, None)
            if first and first[0] <= time:
                return chain([first], frames)
        raise DrivegenError(f"{self.path} cannot seek; leave out --start, or convert it to MP4.")

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        """The stream's packets, checked at their end against the length that the file declares."""
        kind = self.container.format.name.split(",")[0]
        declared = {
            "mov": (self.stream.duration or 0) * self.tick,
            "avi": self.stream.frames * self.tick,
            "matroska": (self.container.duration or 0) / av.time_base,  # of its longest stream
        }.get(kind, 0)
        streams: list[Any] = [*self.container.streams] if kind == "matroska" else [self.stream]
        ticks = {stream.index: float(stream.time_base or 0) for stream in streams}
        reached, own = 0.0, self.stream.index
        for packet in self.container.demux(streams):
            if packet.size:
                index, end = (
                    packet.stream_index,
                    (packet.pts or packet.dts or 0) + (packet.duration or 0),
                )
                reached = max(reached, end * ticks[index])
                if index == own:
                    yield packet
        if reached < declared - SLACK:
            raise DrivegenError(
                f"{self.path} is cut off after {reached:.1f} of {declared:.1f} s; copy it again, "
                "or keep what is left with `ffmpeg -i FILE -c copy repaired.mkv`."
            )

    def _frames(self, packets: Iterator["av.Packet[av.VideoStream]"]) -> Iterator[av.VideoFrame]:
        """Decode. Damage spreads until the next key frame, so frames are dropped until then."""
        damaged = False
        for packet in chain((packet for packet in packets if packet.size), [None]):
            try:
                frames = self.codec.decode(packet)
            except av.InvalidDataError:
                frames, damaged = [], True
            for frame in frames:
                damaged = frame.is_corrupt or (damaged and not frame.key_frame)
                if not damaged:
                    yield frame
                elif not self.notes:
                    self.notes.append("Damaged frames were left out.")

    def _stamped(
        self, packets: Iterator["av.Packet[av.VideoStream]"], step: float
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        # AVI stores no presentation times, and FFmpeg's guesses come out of order.
        in_order = self.container.format.name == "avi"
        time = -step
        for frame in self._frames(packets):
            stamp = frame.dts if in_order else frame.pts
            time = time + step if stamp is None else stamp * self.tick
            yield time, frame
