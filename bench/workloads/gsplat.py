"""gsplat's rasteriser of Gaussian splats, forward and backward: the bulk of a training step.

The full size is one view of a synthetic NeRF scene, 800 pixels square. The launches are those at the
end of gsplat/cuda/csrc/RasterizeToPixels3DGSFwd.cu and Bwd.cu.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .model import (
    NULL,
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
    i32,
    u8,
    u32,
    uniform,
    zeros,
)

TILE = 16
MIN_ALPHA, MIN_TRANSMITTANCE = 1 / 255, 1e-4
# Another rounding can take a splat across either threshold, and that moves a pixel by up to 1/255.
TOLERANCE = 1e-2


@dataclass(frozen=True)
class Tile:
    """How a tile's splats blend. The arrays are by splat, front to back, then by row and column."""

    pixels: tuple[slice, slice]
    first: int
    splats: Data
    dx: Data
    dy: Data
    alpha: Data  # 0 where the splat is too faint, or hidden
    light: Data  # what passes the splats in front

    def weights(self) -> Data:
        weights: Data = self.alpha * self.light
        return weights


class Scene:
    """Projected splats, front to back and thickest in the middle, and each tile's list of them."""

    def __init__(self, size: Size, random: Random) -> None:
        self.height, self.width, count = size.pick((27, 40, 900), (800, 800, 300_000), (540, 960, 120_000))
        self.grid = (1, blocks_for(self.height, TILE), blocks_for(self.width, TILE))
        self.means = (random.beta(2, 2, (count, 2)) * [self.width, self.height]).astype(f32)
        self.colours, self.opacities = uniform(random, (count, 3), 0, 1), uniform(random, count, 0.01, 0.99)

        spreads, correlation = random.lognormal(0.4, 0.6, (count, 2)), random.uniform(-0.8, 0.8, count)
        x, y = spreads.T
        inverses = np.stack([1 / x**2, -correlation / (x * y), 1 / y**2]) / (1 - correlation**2)
        self.conics = inverses.T.astype(f32, order="C")

        # A splat is listed in each tile that its box touches, out to where it falls below MIN_ALPHA.
        radii = spreads * np.sqrt(2 * np.log(self.opacities / MIN_ALPHA))[:, None]
        low = np.floor((self.means - radii) / TILE).astype(int).clip(0)
        spans = np.ceil((self.means + radii) / TILE).astype(int).clip(0, self.grid[:0:-1]) - low
        touched = spans.prod(axis=1)
        splat = np.repeat(np.arange(count), touched)
        row, column = np.divmod(np.arange(len(splat)) - (touched.cumsum() - touched)[splat], spans[splat, 0])
        tile = (low[splat, 1] + row) * self.grid[2] + low[splat, 0] + column
        self.listed = splat[np.argsort(tile, kind="stable")].astype(i32)
        self.starts = np.cumsum([0, *np.bincount(tile, minlength=self.grid[1] * self.grid[2])]).astype(i32)

    def launch(self, kernel: str, bytes_per_splat: int, images: list[Value]) -> Launch:
        arguments: list[Value] = [
            *each(u32, [1, len(self.means), len(self.listed)]), u8(0),
            Array("means", self.means), Array("conics", self.conics), Array("colours", self.colours),
            Array("opacities", self.opacities), NULL, NULL,
            *each(u32, [self.width, self.height, TILE, self.grid[2], self.grid[1]]),
            Array("tile_starts", self.starts[:-1]), Array("listed", self.listed), *images,
        ]  # fmt: skip
        return Launch(kernel, self.grid, (TILE, TILE), arguments, TILE * TILE * bytes_per_splat)

    def tiles(self) -> Iterator[Tile]:
        xs, ys = np.arange(self.width, dtype=f32) + 0.5, np.arange(self.height, dtype=f32) + 0.5
        for index, (row, column) in enumerate(np.ndindex(self.grid[1:])):
            rows, columns = slice(row * TILE, (row + 1) * TILE), slice(column * TILE, (column + 1) * TILE)
            splats = self.listed[self.starts[index] : self.starts[index + 1]]
            (x, y), (a, b, c) = self.means[splats].T[..., None, None], self.conics[splats].T[..., None, None]
            dx, dy = x - xs[columns], y - ys[rows, None]
            exponent = np.maximum(-0.5 * a * dx**2 - 0.5 * c * dy**2 - b * dx * dy, -20)
            alpha = self.opacities[splats, None, None] * np.exp(exponent)
            alpha *= alpha >= MIN_ALPHA
            behind = np.cumprod(1 - alpha, axis=0)
            light = behind / (1 - alpha)
            alpha *= behind > MIN_TRANSMITTANCE
            yield Tile((rows, columns), self.starts[index], splats, dx, dy, alpha, light)

    def render(self) -> tuple[Data, Data, Data]:
        """Each pixel's colour, its opacity, and the place in the lists of the last splat that it shows."""
        shape = (self.height, self.width)
        colours, alphas, lasts = np.zeros((*shape, 3), f32), np.zeros(shape, f32), np.zeros(shape, i32)
        for tile in self.tiles():
            colours[tile.pixels] = np.tensordot(tile.weights(), self.colours[tile.splats], (0, 0))
            alphas[tile.pixels] = 1 - (1 - tile.alpha).prod(axis=0)
            places = tile.first + np.arange(len(tile.splats), dtype=i32)[:, None, None]
            lasts[tile.pixels] = (places * (tile.alpha > 0)).max(axis=0, initial=0)
        return colours, alphas, lasts

    def gradients(self, by_colour: Data) -> list[Data]:
        """A loss's slopes by the means, conics, colours and opacities, from its slopes by each pixel."""
        totals = np.zeros((len(self.means), 9))
        for tile in self.tiles():
            worth = np.tensordot(self.colours[tile.splats].astype(float), by_colour[tile.pixels], (1, 2))
            shown = worth * tile.weights()
            by_alpha = worth * tile.light - (shown.sum(axis=0) - shown.cumsum(axis=0)) / (1 - tile.alpha)
            by_exponent = by_alpha * tile.alpha
            (a, b, c), dx, dy = self.conics[tile.splats].T[..., None, None], tile.dx, tile.dy
            shapes = [a * dx + b * dy, b * dx + c * dy, dx**2 / 2, dx * dy, dy**2 / 2]
            parts = [-by_exponent * factor for factor in shapes]
            parts += [tile.weights() * by_colour[tile.pixels][..., channel] for channel in range(3)]
            parts += [by_exponent / self.opacities[tile.splats, None, None]]
            totals[tile.splats] += np.sum(parts, axis=(2, 3)).T
        return np.split(totals, [2, 5, 8], axis=1)


def forward(size: Size, random: Random) -> Problem:
    scene = Scene(size, random)
    shape = (scene.height, scene.width)
    colours, alphas, lasts = blank("image", (*shape, 3)), blank("alphas", shape), blank("lasts", shape, i32)
    outputs = [
        Output(colours, lambda: scene.render()[0], TOLERANCE),
        Output(alphas, lambda: scene.render()[1], TOLERANCE),
        Output(lasts, lambda: scene.render()[2], TOLERANCE),
    ]
    return Problem(
        [scene.launch("rasterize_to_pixels_3dgs_fwd_kernel", 28, [colours, alphas, lasts])], outputs
    )


def backward(size: Size, random: Random) -> Problem:
    """For the mean absolute difference from a grey photograph."""
    scene = Scene(size, random)
    colours, alphas, lasts = scene.render()
    by_colour = np.sign(colours - 0.5) / colours.size
    slopes = [
        zeros(f"by_{name}", (len(scene.means), width))
        for name, width in {"means": 2, "conics": 3, "colours": 3, "opacities": 1}.items()
    ]
    images: list[Value] = [
        Array("alphas", alphas), Array("lasts", lasts), Array("by_image", by_colour),
        zeros("by_alphas", alphas.shape), NULL, *slopes,
    ]  # fmt: skip

    def output(index: int) -> Output:
        return Output(
            slopes[index], lambda: scene.gradients(by_colour)[index], TOLERANCE, order_tolerance=1e-4
        )

    launch = scene.launch("rasterize_to_pixels_3dgs_bwd_kernel", 40, images)
    return Problem([launch], [output(index) for index in range(len(slopes))])


WORKLOADS = [
    Workload("gsplat_rasterize", "gsplat", "apps/gsplat_rasterize", forward),
    Workload("gsplat_rasterize_backward", "gsplat", "apps/gsplat_rasterize_backward", backward),
]
