"""The values that inputs and constants take, as bit patterns: mostly those at some boundary."""

import random
import struct
from functools import cache

from .datatypes import FRACTION_BITS, Type

POOL = 2048


def int_edge(rng: random.Random, bits: int) -> int:
    top, power = 1 << (bits - 1), 1 << rng.randrange(bits)
    narrower = 1 << rng.choice([7, 8, 15, 16, 23, 24, 31, 32, 63, 64])
    choices = [
        rng.choice([0, 1, -1]),
        rng.choice([0, 1, -1, 2, -2, top, top - 1, top + 1]),
        rng.choice([top, top - 1, bits, bits - 1, rng.randrange(-16, 17)]),
        rng.choice([1, -1]) * power + rng.choice([-1, 0, 0, 1]),
        rng.choice([1, -1]) * narrower + rng.choice([-1, 0, 1]),
        int.from_bytes(bytes(rng.choices([0, 0, 0xFF, 0xFF, 0x80, 0x7F], k=16))),
        # Beside a tie, once converted to floating point.
        power + (power >> rng.choice([8, 11, 24, 53])) + rng.choice([-1, 0, 1]),
        rng.getrandbits(rng.randint(1, bits)),
        rng.getrandbits(bits),
        rng.getrandbits(bits),
    ]
    return rng.choice(choices) % (1 << bits)


def infinity(type: Type) -> int:
    return (1 << (type.bits - 1)) - (1 << FRACTION_BITS[type.name])


def quiet_nan(type: Type) -> int:
    return infinity(type) | 1 << (FRACTION_BITS[type.name] - 1)


def power_of_two(type: Type, exponent: int) -> int:
    """Infinity if it is too large, and zero if it is too small to be normal."""
    fraction = FRACTION_BITS[type.name]
    bias = infinity(type) >> (fraction + 1)
    return max(0, min(infinity(type), (bias + exponent) << fraction))


def float_edge(rng: random.Random, type: Type) -> int:
    fraction, nudge = FRACTION_BITS[type.name], rng.choice([-1, 0, 0, 1])
    ordinary = power_of_two(type, rng.randrange(-3, 9))
    limit = rng.choice([-126, -24, -14, -1, 0, 7, 8, 15, 16, 31, 32, 63, 64, fraction - 1, fraction])
    choices = [
        rng.choice([0, 0, power_of_two(type, 0), infinity(type), quiet_nan(type)]),
        rng.choice([0, 1, 1 << fraction, infinity(type), power_of_two(type, 0)]) + nudge,
        power_of_two(type, limit) + nudge,
        ordinary + (rng.getrandbits(3) << (fraction - 3)),
        ordinary + rng.getrandbits(fraction),
        # Beside a tie, once narrowed.
        ordinary + (1 << fraction >> rng.choice([8, 11, 24])) + nudge,
        rng.getrandbits(type.bits - 1),
    ]
    return max(0, rng.choice(choices)) | rng.getrandbits(1) << (type.bits - 1)


@cache
def pool(lane: Type) -> list[int]:
    rng = random.Random(lane.name)
    return [float_edge(rng, lane) if lane.is_float else int_edge(rng, lane.bits) for _ in range(POOL)]


def spell(type: Type, pattern: int) -> str:
    """One lane, as IR writes it."""
    pattern %= 1 << type.bits
    match type.name:
        case "half":
            return f"0xH{pattern:04X}"
        case "bfloat":
            return f"0xR{pattern:04X}"
        case "float":
            return "0x" + struct.pack(">d", *struct.unpack(">f", pattern.to_bytes(4))).hex().upper()
        case "double":
            return f"0x{pattern:016X}"
    return str(pattern - (pattern >> (type.bits - 1) << type.bits))
