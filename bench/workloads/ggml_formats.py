"""ggml's quantised blocks, as laid out in ggml-common.h: random ones, and the numbers that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .model import Data, Random, Struct, each, f16, f32, f64, u32, uniform


@dataclass(frozen=True)
class Format:
    """Any bytes are a valid block, given finite f16 scales."""

    ggml_type: int
    values_per_block: int
    block: np.dtype[Any]
    # The largest value of each f16 field, chosen so that the numbers are about 1.
    scales: dict[str, float]
    decode_blocks: Callable[[Data], Data] | None

    def random(self, random: Random, shape: tuple[int, ...]) -> Data:
        """The blocks of a tensor of this shape."""
        *outer, row = shape
        row_bytes = row // self.values_per_block * self.block.itemsize
        blocks = random.integers(0, 256, (*outer, row_bytes), np.uint8).view(self.block)
        for field, largest in self.scales.items():
            blocks[field] = uniform(random, blocks.shape, largest / 2, largest)
        return blocks

    def decode(self, blocks: Data) -> Data:
        assert self.decode_blocks
        return self.decode_blocks(blocks.reshape(-1)).astype(f64).reshape(*blocks.shape[:-1], -1)


def scale(blocks: Data, field: str = "d") -> Data:
    return blocks[field].astype(f32)[:, None]


def nibbles(packed: Data) -> Data:
    """The low halves of the last axis, and then its high halves."""
    return np.concatenate([packed & 15, packed >> 4], -1).astype(np.int32)


def decode_q4_0(blocks: Data) -> Data:
    values: Data = scale(blocks) * (nibbles(blocks["qs"]) - 8)
    return values


def decode_q4_k(blocks: Data) -> Data:
    first, second, shared = np.split(blocks["scales"], 3, 1)
    steps = np.concatenate([first & 63, shared & 15 | first >> 6 << 4], 1)
    minima = np.concatenate([second & 63, shared >> 4 | second >> 6 << 4], 1)
    quants = nibbles(blocks["qs"].reshape(-1, 4, 32)).reshape(-1, 256)
    values: Data = scale(blocks) * steps.repeat(32, 1) * quants - scale(blocks, "dmin") * minima.repeat(32, 1)
    return values


def decode_q6_k(blocks: Data) -> Data:
    low = nibbles(blocks["ql"].reshape(-1, 2, 64))
    high = np.concatenate([blocks["qh"].reshape(-1, 2, 32) >> shift & 3 for shift in (0, 2, 4, 6)], -1)
    values: Data = scale(blocks) * blocks["scales"].repeat(16, 1) * ((low | high << 4).reshape(-1, 256) - 32)
    return values


# fmt: off
Q4_0 = Format(2, 32, np.dtype([("d", "f2"), ("qs", "u1", 16)]), {"d": 1 / 8}, decode_q4_0)
Q4_K = Format(
    12, 256, np.dtype([("d", "f2"), ("dmin", "f2"), ("scales", "u1", 12), ("qs", "u1", 128)]),
    {"d": 1 / 256, "dmin": 1 / 32}, decode_q4_k)
Q6_K = Format(
    14, 256, np.dtype([("ql", "u1", 128), ("qh", "u1", 64), ("scales", "i1", 16), ("d", "f2")]),
    {"d": 1 / 2048}, decode_q6_k)
# Decoding it takes ggml's code book.
IQ2_XS = Format(17, 256, np.dtype([("d", "f2"), ("qs", "u2", 32), ("scales", "u1", 8)]), {"d": 1 / 64}, None)
# fmt: on

# Activations: a scale, the sum of the 32 values, and the values.
Q8_1 = np.dtype([("ds", "f2", 2), ("qs", "i1", 32)])
# Four of those, with the scales and sums first. The tensor is stored column by column.
Q8_1_MMQ = np.dtype([("ds", "f2", (4, 2)), ("qs", "i1", (4, 32))])


def quantize_q8_1(values: Data) -> Data:
    groups = values.astype(f32).reshape(*values.shape[:-1], -1, 32)
    inverse_step = f32(127) / np.abs(groups).max(-1)
    scaled = (groups * inverse_step[..., None]).astype(f64)
    blocks = np.empty(inverse_step.shape, Q8_1)
    blocks["qs"] = np.trunc(scaled + np.copysign(0.5, scaled))
    blocks["ds"] = np.stack([1 / inverse_step, groups.sum(-1)], -1).astype(f16)
    return blocks


def decode_q8_1(blocks: Data) -> Data:
    values: Data = blocks["ds"][..., :1].astype(f64) * blocks["qs"]
    return values.reshape(*blocks.shape[:-1], -1)


def activations(random: Random, shape: tuple[int, ...]) -> Data:
    """Normal numbers that lose nothing in q8_1, so that a reference need not round as a kernel does."""
    return decode_q8_1(quantize_q8_1(random.standard_normal(shape, f32))).astype(f32)


def for_mmq(blocks: Data) -> Data:
    """Lays rows of q8_1 out as Q8_1_MMQ."""
    fours = blocks.reshape(len(blocks), -1, 4).swapaxes(0, 1)
    tiled = np.empty(fours.shape[:2], Q8_1_MMQ)
    tiled["ds"], tiled["qs"] = fours["ds"], fours["qs"]
    return tiled


def divisor(d: int) -> Struct:
    """The multiplier, shift and divisor that ggml passes for a division, from `init_fastdiv_values`."""
    shift = (d - 1).bit_length()
    return Struct(each(u32, [2**32 * (2**shift - d) // d + 1, shift, d]))


NO_DIVISOR = Struct(each(u32, [0, 0, 0]))
