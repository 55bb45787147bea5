"""X-ray tomography: Nabu's back-projection of a slice, and ToMoBAR's denoising of a volume."""

from dataclasses import dataclass

import numpy as np

from .model import (
    Array,
    Data,
    Launch,
    Output,
    Problem,
    Random,
    Size,
    Value,
    Workload,
    blank,
    blocks_for,
    each,
    f32,
    f64,
    i32,
)


def filtered_sinogram(random: Random, angles: Data, bins: int) -> Data:
    """The projections of some discs, after the ramp filter."""
    detector = np.linspace(-1, 1, bins)
    sinogram = np.zeros((len(angles), bins))
    for x, y, radius in random.uniform([-0.4, -0.4, 0.05], [0.4, 0.4, 0.4], (8, 3)):
        from_centre = detector - (x * np.cos(angles) - y * np.sin(angles))[:, None]
        sinogram += 2 * np.sqrt(np.maximum(radius**2 - from_centre**2, 0))
    spectrum = np.fft.rfft(sinogram, 2 * bins) * np.fft.rfftfreq(2 * bins)
    return np.fft.irfft(spectrum)[:, :bins].astype(f32)


def backprojection(size: Size, random: Random) -> Problem:
    """With use_textures off. The launch is from _get_kernel_options in nabu/reconstruction/fbp_base.py."""
    views, bins = size.pick((270, 50), (1800, 2048), (900, 1280))
    angles = np.linspace(0, np.pi, views, endpoint=False)
    sinogram, axis, scale = filtered_sinogram(random, angles, bins), (bins - 1) / 2, np.pi / views
    cosines, minus_sines = np.cos(angles).astype(f32), -np.sin(angles).astype(f32)
    image = blank("slice", (bins, bins))
    arguments: list[Value] = [
        image, Array("sinogram", sinogram), i32(views), i32(bins), f32(axis), i32(bins), i32(bins),
        f32(0), f32(0), Array("cosines", cosines), Array("minus_sines", minus_sines), f32(scale),
    ]  # fmt: skip

    def reference() -> Data:
        total, place = np.zeros((bins, bins)), np.arange(bins, dtype=f64) - axis
        for row, cosine, minus_sine in zip(sinogram, cosines, minus_sines, strict=True):
            # Rounded as the kernel rounds, because a ray counts or not by which side of the edge it hits.
            hit = (cosine * place + axis).astype(f32) + (minus_sine * place).astype(f32)[:, None]
            total += np.interp(hit, np.arange(bins), row, left=0) * (hit < bins - 0.5)
        return total * scale

    side = blocks_for(bins, 32)  # a thread has two pixels along each axis
    launch = Launch("backproj", (side, side), (16, 16), arguments, shared_bytes=2048)
    return Problem([launch], [Output(image, reference, tolerance=1e-4)])


# From the defaults of PD_TV_cupy in tomobar/regularisersCuPy.py.
REGULARISATION = 1e-5
TAU = REGULARISATION / 10
SIGMA, FIDELITY = 1 / (8 * TAU), TAU / REGULARISATION


@dataclass(frozen=True)
class Iterate:
    """Of Chambolle and Pock's method: the volume, and its dual field along x, y and z."""

    volume: Data
    dual: Data

    def next(self, noisy: Data) -> "Iterate":
        u, axes = self.volume, (2, 1, 0)
        slopes = [np.diff(u, axis=axis, append=u.take([-2], axis)) for axis in axes]
        dual = self.dual + SIGMA * np.stack(slopes)
        dual /= np.maximum(np.linalg.norm(dual, axis=0), 1)
        divergence = sum(
            np.diff(part, axis=axis, prepend=f32(0)) for part, axis in zip(dual, axes, strict=True)
        )
        return Iterate(2 * (u + TAU * divergence + FIDELITY * noisy) / (1 + FIDELITY) - u, dual)


def total_variation(size: Size, random: Random) -> Problem:
    """The second iteration of PD_TV_cupy, on a noisy cylinder."""
    depth, height, width = shape = size.pick((5, 21, 150), (24, 640, 640), (40, 360, 360))
    is_inside = np.hypot(np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)) < 0.8
    noisy = 5e-5 * is_inside.astype(f32) + 3e-6 * random.standard_normal(shape, f32)
    state = Iterate(noisy, np.zeros((3, *shape), f32)).next(noisy)

    volume, new_volume = Array("volume", state.volume), blank("new_volume", shape)
    dual, new_dual = Array("dual", state.dual), blank("new_dual", (3, *shape))
    parts = [field.at(axis * noisy.size) for field in (dual, new_dual) for axis in range(3)]
    arguments: list[Value] = [
        Array("noisy", noisy), volume, new_volume, *parts,
        *each(f32, [SIGMA, TAU, FIDELITY, 1]), *each(i32, [width, height, depth]),
    ]  # fmt: skip
    launch = Launch(
        "primal_dual_for_total_variation_3D", (blocks_for(width, 128), height, depth), 128, arguments
    )
    outputs = [
        Output(new_volume, lambda: state.next(noisy).volume, tolerance=1e-5),
        Output(new_dual, lambda: state.next(noisy).dual, tolerance=1e-5),
    ]
    return Problem([launch], outputs)


WORKLOADS = [
    Workload("nabu_backprojection", "Nabu", "apps/nabu_backproj", backprojection),
    Workload("tomobar_total_variation", "ToMoBAR", "apps/tomobar_total_variation", total_variation),
]
