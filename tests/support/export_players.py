"""Runs a user shader in mpv, and in ffmpeg's libplacebo. Images are uint8, top row first."""

import subprocess
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.xvfb import open_virtual_display
from tests.support.export_hosts import HOSTS

_MPV_OPTIONS = """
    --no-config --msg-level=all=warn --load-scripts=no --osc=no --osd-level=0 --ytdl=no --pause
    --load-stats-overlay=no --load-osd-console=no --load-auto-profiles=no --vo=gpu --gpu-sw=yes
    --gpu-context=x11egl --gpu-dumb-mode=no --dither-depth=no --keepaspect=no
    --screenshot-high-bit-depth=no --glsl-shader=shader.hook
"""


class Video(NamedTuple):
    """One frame of BT.601 4:2:0 video, whose chroma is constant."""

    luma: np.ndarray  # from 0 to 1, with shape (height, width)
    chroma: tuple[float, float] = (0.0, 0.0)  # Cb and Cr, from -0.5 to 0.5
    bit_depth: int = 8
    is_full_range: bool = False

    def get_quantization(self):
        """The offsets and scales of Y, Cb and Cr, in code values."""
        unit = 2 ** (self.bit_depth - 8)
        if self.is_full_range:
            return unit * np.array([0, 128, 128]), np.full(3, 2**self.bit_depth - 1)
        return unit * np.array([16, 128, 128]), unit * np.array([219, 224, 224])

    def quantize(self):
        offsets, scales = self.get_quantization()
        ycbcr = np.dstack(np.broadcast_arrays(self.luma, *self.chroma))
        return np.rint(offsets + scales * ycbcr)

    def decode_rgb(self):
        offsets, scales = self.get_quantization()
        matrix = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
        return (((self.quantize() - offsets) / scales) @ matrix.T).clip(0, 1)

    def encode_y4m(self):
        codes = self.quantize().astype("u1" if self.bit_depth == 8 else "<u2")
        header = (
            f"YUV4MPEG2 W{codes.shape[1]} H{len(codes)} F1:1 Ip A1:1 "
            f"C{'420mpeg2' if self.bit_depth == 8 else f'420p{self.bit_depth}'} "
            f"XCOLORRANGE={'FULL' if self.is_full_range else 'LIMITED'}\nFRAME\n"
        )
        planes = codes[..., 0], codes[::2, ::2, 1], codes[::2, ::2, 2]
        return header.encode() + b"".join(plane.tobytes() for plane in planes)


def run_in_mpv(shader, frame, window_size, directory, *extra_options):
    """Nothing is rescaled if `window_size` is the size of the shader's result."""
    command = ["mpv", *_MPV_OPTIONS.split(), "--geometry={}x{}".format(*window_size)]
    command += [*extra_options, f"--script={HOSTS / 'screenshot.lua'}"]
    with open_virtual_display():
        run_player([*command, _write_inputs(shader, frame, directory)], directory)
    return np.asarray(Image.open(directory / "screenshot.png").convert("RGB"))


def run_in_ffmpeg(shader, frame, output_size, directory):
    options = "w={}:h={}:format=rgba:dithering=none".format(*output_size)
    filters = f"format=rgba,hwupload,libplacebo={options}:custom_shader_path=shader.hook"
    command = ["ffmpeg", "-v", "error", "-y", "-init_hw_device", "vulkan"]
    command += ["-i", _write_inputs(shader, frame, directory)]
    run_player([*command, "-vf", f"{filters},hwdownload,format=rgba", "output.png"], directory)
    return np.asarray(Image.open(directory / "output.png"))[..., :3]


def run_player(command, directory):
    process = subprocess.run(
        command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
    )
    log = (process.stdout + process.stderr).decode()
    assert process.returncode == 0, log
    # A player logs a shader that fails to compile, and continues without it.
    assert "shader" not in log.lower(), log


def _write_inputs(shader, frame, directory):
    """`frame` is a `Video`, or an image for a PNG file. Returns the name of the file to play."""
    (directory / "shader.hook").write_text(shader)
    if isinstance(frame, Video):
        (directory / "frame.y4m").write_bytes(frame.encode_y4m())
        return "frame.y4m"
    Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame).save(directory / "frame.png")
    return "frame.png"
