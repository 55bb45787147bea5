"""The scalar and vector types of programs, and how often each is drawn."""

import random
from dataclasses import dataclass, replace

WIDEST = 512  # bits in a value
FRACTION_BITS = {"half": 10, "bfloat": 7, "float": 23, "double": 52}


@dataclass(frozen=True)
class Type:
    name: str  # of one lane
    bits: int  # in one lane
    lanes: int = 1  # 1 is a scalar

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.name}>" if self.lanes > 1 else self.name

    @property
    def is_float(self) -> bool:
        return self.name in FRACTION_BITS

    @property
    def total_bits(self) -> int:
        return self.bits * self.lanes

    @property
    def size(self) -> int:
        return (self.total_bits + 7) // 8

    @property
    def padded(self) -> "Type":
        """The narrowest type with whole bytes, and a power of two of them, in each lane."""
        return self if self.is_float else self.as_int(max(8, 1 << (self.bits - 1).bit_length()))

    def as_int(self, bits: int | None = None) -> "Type":
        return integer(bits or self.bits, self.lanes)

    def times(self, lanes: int) -> "Type":
        return replace(self, lanes=lanes)


def integer(bits: int, lanes: int = 1) -> Type:
    return Type(f"i{bits}", bits, lanes)


I1, I8, I16, I32, I64 = (integer(bits) for bits in (1, 8, 16, 32, 64))
FLOATS = [Type("half", 16), Type("bfloat", 16), Type("float", 32), Type("double", 64)]
# The vectors that NVPTX keeps in one register.
PACKED = [I16.times(2), I8.times(4), I32.times(2), *(lane.times(2) for lane in FLOATS[:3])]
ODD_WIDTHS = [2, 3, 4, 7, 9, 12, 15, 17, 24, 31, 33, 40, 48, 63, 65, 96]


def fits(type: Type) -> bool:
    return type.padded.total_bits <= WIDEST


def some_int(rng: random.Random, lanes: int = 1) -> Type:
    while True:
        [bits] = rng.choices([1, 8, 16, 32, 64, 128, rng.choice(ODD_WIDTHS)], [2, 6, 6, 7, 5, 1, 3])
        if fits(type := integer(bits, lanes)):
            return type


def some_float(rng: random.Random, lanes: int = 1) -> Type:
    return rng.choice([lane.times(lanes) for lane in FLOATS if fits(lane.times(lanes))])


def some_lanes(rng: random.Random, lane: Type) -> Type:
    """A vector of `lane`."""
    while True:
        if fits(type := lane.times(rng.choices([2, 3, 4, 8, 16], [8, 3, 6, 2, 0.7])[0])):
            return type


def some_type(rng: random.Random) -> Type:
    lane = some_float(rng) if rng.random() < 0.28 else some_int(rng)
    return rng.choices([lane, rng.choice(PACKED), some_lanes(rng, lane)], [5, 3, 2])[0]


def of_size(rng: random.Random, bits: int) -> Type:
    """A type with so many bits in all."""
    lanes = [*FLOATS, *(integer(width) for width in {1, 4, 8, 16, 32, 64, bits})]
    types = [lane.times(count) for lane in lanes for count in (1, 2, 3, 4, 8, 16)]
    return rng.choice(sorted((type for type in types if type.total_bits == bits), key=str))
