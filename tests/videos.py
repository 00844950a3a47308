"""Videos made to order, in which each frame can be told from the others."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
from helpers import scene

_QUICK = {
    "libx264": {"preset": "veryfast", "x264-params": "scenecut=0:b-adapt=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:frame-threads=1"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
}


def encoded(frames, container="mp4", codec="libx264", *, rate=25, times=None, sound=False, **more):
    """`times` are in seconds. `more` has the `muxing` and `coding` options, `tags`, and the encoder's attributes."""
    file = io.BytesIO()
    muxing, coding = more.pop("muxing", {}), more.pop("coding", {})
    with av.open(file, "w", container, container_options=muxing) as output:
        output.metadata.update(more.pop("tags", {}))
        stream = output.add_stream(codec, rate, _QUICK.get(codec, {}) | coding)
        stream.codec_context.height, stream.codec_context.width = getattr(frames[0], "shape", (64, 96))[:2]
        settings = {"pix_fmt": "yuv420p", "gop_size": 12, "bit_rate": 600_000, "thread_count": 1} | more
        if times is not None:
            settings["time_base"] = Fraction(1, 1000)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if sound:
            add_sound(output, len(frames) / rate)
        for number, pixels in enumerate(frames):
            frame = pixels if isinstance(pixels, av.VideoFrame) else av.VideoFrame.from_ndarray(pixels)
            frame.pts = number if times is None else round(1000 * times[number])
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def add_sound(output, seconds, codec="aac"):
    stream = output.add_stream(codec, 48000, layout="mono", bit_rate=32000)
    silence = av.AudioFrame.from_ndarray(np.zeros((1, int(48000 * seconds)), np.float32), "fltp", "mono")
    silence.sample_rate, silence.pts = 48000, 0
    output.mux([*stream.encode(silence), *stream.encode()])


def write(path, frames, container="mp4", *arguments, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(frames, container, *arguments, **options))
    return path


def shots(seeds, each=25):
    return [pixels for seed in seeds for pixels in [scene(seed)] * each]


def counting(count):
    """Three shots, with each frame's number in eight bars along the top."""
    frames = []
    for number in range(count):
        frames.append(pixels := scene(3 * number // count).copy())
        pixels[:16] = np.repeat(255 * np.unpackbits(np.uint8([number])), 12)[:, None]
    return frames


def number_in(pixels):
    return int(np.packbits(pixels[8, 6::12, 1] > 128)[0])


def header_first(frames, folder, **options):
    """An MP4 as the web has them. Its muxer reads the file back by name, so it is remuxed on disk."""
    path = folder / "remuxed.part"
    with (
        av.open(io.BytesIO(encoded(frames, **options))) as source,
        av.open(str(path), "w", "mp4", container_options={"movflags": "faststart"}) as output,
    ):
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    data = path.read_bytes()
    path.unlink()
    return data


def with_matrix(data, a, b, c, d):
    """An MP4 whose track shows the point (x, y) at (ax + cy, bx + dy)."""
    changed = bytearray(data)
    struct.pack_into(">5i", changed, data.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    return bytes(changed)
