"""LAMMPS's many-body potentials: embedded atoms on copper, Stillinger-Weber and Tersoff on silicon.

The lattices are those of bench/in.eam and bench/POTENTIALS, with eight times their atoms to fill a GPU.
"""

from collections.abc import Callable

import numpy as np

from .lammps_atoms import (
    BLOCK_ELLIPSE,
    BLOCK_PAIR,
    DIAMOND,
    FCC,
    MAX_SHARED_TYPES,
    NO_ENERGY,
    THREADS_PER_ATOM,
    THREADS_PER_THREE,
    Atoms,
    by_type,
    force_output,
    length,
    over_atoms,
    warm_lattice,
)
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
    f64,
    i32,
    zeros,
)

SKIN = 1.0


def fade(r: Data, start: float, end: float) -> Data:
    """Half a cosine, from 1 down to 0."""
    share: Data = (1 + np.cos(np.pi * ((r - start) / (end - start)).clip(0, 1))) / 2
    return share


# Cleri and Rosato's copper, with the cutoff and the number of points of LAMMPS's Cu_u3.eam.
COPPER_CUTOFF, SPLINE_POINTS, R_STEP, DENSITY_STEP = 4.95, 500, 0.01, 0.1


def copper_density(r: Data) -> Data:
    density: Data = 1.224**2 * np.exp(-2 * 2.278 * (r / 2.556 - 1)) * fade(r, 4.5, COPPER_CUTOFF)
    return density


def copper_repulsion(r: Data) -> Data:
    energy: Data = 2 * 0.0855 * np.exp(-10.96 * (r / 2.556 - 1)) * fade(r, 4.5, COPPER_CUTOFF)
    return energy


def copper_energy(bonds: Data) -> Data:
    r = length(bonds)
    energy: Data = copper_repulsion(r).sum(axis=0) / 2 - np.sqrt(copper_density(r).sum(axis=0))
    return energy


def splines(name: str, function: Callable[[Data], Data], step: float) -> tuple[Array, Array]:
    """The coefficients of a function's slope and of its value, in intervals that count from 1."""
    x = np.arange(SPLINE_POINTS + 1) * step
    values = function(x)
    slopes = (function(x + 1e-4 * step) - values) / 1e-4
    rise, start, end = np.diff(values), slopes[:-1], slopes[1:]
    cubics = np.stack([start + end - 2 * rise, 3 * rise - 2 * start - end, start, values[:-1]], axis=1)
    cubics = np.pad(cubics, [(1, 0), (0, 0)])
    derivatives = cubics * [3, 2, 1, 0] / step
    return Array(f"{name}_slope", derivatives.astype(f32)), Array(f"{name}_value", cubics.astype(f32))


def eam(size: Size, random: Random) -> Problem:
    spacing = 3.615
    sites = warm_lattice(random, size.pick((5, 6, 7), (40, 40, 40), (30, 30, 30)), FCC * spacing, 0.1)
    atoms = Atoms(sites, spacing, COPPER_CUTOFF + SKIN)
    neighbours = atoms.neighbours(COPPER_CUTOFF + SKIN)

    # Between the kernels the host gives each ghost its owner's embedding slope, so NumPy stands in.
    density = np.zeros(atoms.local)
    for others, is_filled in zip(neighbours.table, neighbours.is_filled(), strict=True):
        apart = atoms.positions.take(others, axis=0) - atoms.positions[: atoms.local]
        density += is_filled * copper_density(np.sqrt(np.einsum("ij,ij->i", apart, apart)))
    expected_slopes = -0.5 / np.sqrt(density)

    density_slope, density_value = splines("density", copper_density, R_STEP)
    x, cutsq = atoms.array(), by_type("cutsq", [COPPER_CUTOFF**2])
    lists = Array("neighbours", neighbours.packed(THREADS_PER_ATOM))
    pair_splines = zeros("type2rhor_z2r", (MAX_SHARED_TYPES**2, 2), i32)
    slopes, forces = blank("slopes", atoms.local), blank("forces", (atoms.local, 4), f64)
    density_arguments: list[Value] = [
        x, pair_splines, zeros("type2frho", MAX_SHARED_TYPES, i32), density_value,
        *splines("embedding", lambda rho: -np.sqrt(rho), DENSITY_STEP), cutsq, lists, lists, slopes, NULL,
        *each(i32, [0, atoms.local, atoms.local, MAX_SHARED_TYPES]),
        *each(f32, [COPPER_CUTOFF**2, 1 / R_STEP, 1 / DENSITY_STEP, (SPLINE_POINTS - 1) * DENSITY_STEP]),
        *each(i32, [SPLINE_POINTS, SPLINE_POINTS, THREADS_PER_ATOM]),
    ]  # fmt: skip
    force_arguments: list[Value] = [
        x, Array("exchanged_slopes", expected_slopes[atoms.owner].astype(f32)), pair_splines, density_slope,
        *splines("pair", lambda r: r * copper_repulsion(r), R_STEP), cutsq, lists, lists, forces, *NO_ENERGY,
        i32(atoms.local), i32(atoms.local), f32(COPPER_CUTOFF**2), f32(1 / R_STEP),
        i32(SPLINE_POINTS), i32(THREADS_PER_ATOM),
    ]  # fmt: skip
    launches = [
        over_atoms("k_energy_fast", atoms.local, BLOCK_PAIR, THREADS_PER_ATOM, density_arguments),
        over_atoms("k_eam_fast", atoms.local, BLOCK_PAIR, THREADS_PER_ATOM, force_arguments),
    ]
    outputs = [
        Output(slopes, lambda: expected_slopes, tolerance=1e-5),
        force_output(forces, lambda: atoms.many_body_forces(neighbours, copper_energy)),
    ]
    return Problem(launches, outputs)


class Silicon:
    """What the three-body styles share (lal_base_three.cpp). Ghosts have neighbour lists too.

    Each step first cuts the lists down to the cutoff. At the full size that kernel's result is there
    beforehand, so that the later kernels find their lists when only a sample of its blocks has run.
    """

    def __init__(self, size: Size, random: Random, cutoff: float, threads: int) -> None:
        spacing = 5.431
        sites = warm_lattice(
            random, size.pick((4, 5, 5), (40, 40, 20), (25, 25, 20)), DIAMOND * spacing, 0.08
        )
        self.atoms = Atoms(sites, spacing, 2 * cutoff + SKIN)
        self.near = self.atoms.neighbours(cutoff, of_ghosts=True)
        self.local, self.all, self.threads = self.atoms.local, len(self.atoms.owner), threads

        self.x = self.atoms.array()
        self.long_lists = Array("long_lists", self.atoms.neighbours(cutoff + SKIN, of_ghosts=True).packed(1))
        short = self.near.packed(threads)[: size.pick(self.all, None, None)]
        self.lists = zeros("short_lists", len(self.long_lists.data) + threads * self.all, i32)
        self.lists.data[: len(short)] = short
        self.forces = zeros("forces", (self.local, 4), f64)
        self.answers: list[Value] = [self.forces, *NO_ENERGY, *each(i32, [self.local, self.all, threads])]

    def shorten(self, kernel: str, cutsq: Value) -> Launch:
        sizes = each(i32, [self.all, self.all, self.threads])
        arguments = [self.x, cutsq, i32(2), self.lists, self.long_lists, *sizes]
        return over_atoms(kernel, self.all, BLOCK_PAIR, 1, arguments)

    def force_launches(
        self, style: str, triples: list[Value], pair_kernel: str, pairs: list[Value]
    ) -> list[Launch]:
        """The forces on the centre of each triple, on its ends, and between pairs."""
        per_triple = self.threads**2
        centre = [self.x, *triples, self.lists, *self.answers, i32(0)]
        end = [self.x, *triples, self.lists, NULL, *self.answers, i32(1)]
        pair = [
            self.x,
            *pairs,
            self.lists,
            *self.answers,
            i32(blocks_for(self.local * per_triple, BLOCK_ELLIPSE)),
        ]
        return [
            over_atoms(f"k_{style}_three_center", self.local, BLOCK_ELLIPSE, per_triple, centre),
            over_atoms(f"k_{style}_three_end", self.local, BLOCK_ELLIPSE, per_triple, end),
            over_atoms(pair_kernel, self.local, BLOCK_PAIR, self.threads, pair),
        ]

    def output(self, energy: Callable[[Data], Data]) -> Output:
        return force_output(self.forces, lambda: self.atoms.many_body_forces(self.near, energy))


def sum_over_others(terms: Data) -> Data:
    """Of terms by two slots and an atom, over each second slot that is not the first."""
    sums: Data = np.where(np.eye(len(terms), dtype=bool)[..., None], 0, terms).sum(axis=1)
    return sums


def cosines(bonds: Data) -> Data:
    units = bonds / length(bonds)[..., None]
    products: Data = np.einsum("jax,kax->jka", units, units)
    return products


def stillinger_weber(size: Size, random: Random) -> Problem:
    # Stillinger and Weber's constants, as in potentials/Si.sw.
    epsilon, sigma, strength, gamma, a, b = 2.1683, 2.0951, 21.0, 1.2, 7.049556277, 0.6022245584
    cutoff = 1.8 * sigma
    list_cutoff = cutoff * 0.98**0.5  # lal_sw.cpp keeps clear of the pole
    silicon = Silicon(size, random, list_cutoff, THREADS_PER_THREE)

    def energy(bonds: Data) -> Data:
        r = length(bonds)
        decay = np.exp(sigma / np.minimum(r - cutoff, -1e-9))
        angles = decay[:, None] ** gamma * decay**gamma * (cosines(bonds) + 1 / 3) ** 2
        terms = a * (b * (sigma / r) ** 4 - 1) * decay + strength * sum_over_others(angles)
        total: Data = epsilon * terms.sum(axis=0) / 2
        return total

    repulsion, attraction = a * epsilon * b * sigma**4, a * epsilon
    triples: list[Value] = [
        by_type("cut_sigma_gamma", [cutoff, sigma * gamma], types=2),
        by_type("sw_pre3", [strength * epsilon, -1 / 3], types=2, rank=3),
        i32(2),
    ]
    pairs: list[Value] = [
        by_type("sw_pre", [cutoff, sigma, 4, 0], types=2),
        by_type("c_14", [4 * repulsion, 0, sigma * repulsion, sigma * attraction], types=2),
        by_type("c_56", [repulsion, attraction], types=2),
        i32(2),
    ]
    shorten = silicon.shorten("k_sw_short_nbor", by_type("cutsq", [list_cutoff**2], types=2))
    return Problem([shorten, *silicon.force_launches("sw", triples, "k_sw", pairs)], [silicon.output(energy)])


def tersoff(size: Size, random: Random) -> Problem:
    # Tersoff's constants of 1988, as in potentials/Si.tersoff.
    a, b, lambda1, lambda2, lambda3 = 3264.7, 95.373, 3.2394, 1.3258, 1.3258
    beta, n, c, d, middle, half_width = 0.33675, 22.956, 4.8381, 2.0417, 3.0, 0.2
    cutoff = middle + half_width
    silicon = Silicon(size, random, cutoff, threads=1)  # lal_tersoff.cpp overrides the usual two

    def energy(bonds: Data) -> Data:
        r = length(bonds)
        share, r = fade(r, middle - half_width, cutoff), np.minimum(r, cutoff)
        bending = 1 + c**2 / d**2 - c**2 / (d**2 + cosines(bonds) ** 2)
        zeta = sum_over_others(share * bending * np.exp((lambda3 * (r[:, None] - r)) ** 3))
        order = (1 + (beta * zeta) ** n) ** (-0.5 / n)
        total: Data = (share * (a * np.exp(-lambda1 * r) - order * b * np.exp(-lambda2 * r))).sum(axis=0) / 2
        return total

    far, near = (2e-16 * n) ** (-1 / n), (2e-8 * n) ** (-1 / n)
    ts1 = Array("ts1", np.array([lambda3, 3, middle, half_width], f32))
    ts2 = Array("ts2", np.array([a, lambda1, middle, half_width], f32))
    ts3 = Array("ts3", np.array([far, near, 1 / near, 1 / far], f32))
    ts4 = Array("ts4", np.array([c**2, d**2, 0, 1], f32))
    ts5 = Array("ts5", np.array([beta, n, lambda2, b], f32))
    elements: list[Value] = [zeros("map", 2, i32), zeros("elem2param", 1, i32), i32(1), i32(1)]
    zetas: list[Value] = [blank("zetas", (len(silicon.lists.data), 2), f64), NULL]
    zeta_arguments = [
        silicon.x, ts1, ts3, ts4, ts5, *elements, *zetas, silicon.lists,
        *each(i32, [0, silicon.all, silicon.all, 1]),
    ]  # fmt: skip
    launches = [
        silicon.shorten("k_tersoff_short_nbor", f32(cutoff**2)),
        over_atoms("k_tersoff_zeta", silicon.all, BLOCK_PAIR, 1, zeta_arguments),
        *silicon.force_launches(
            "tersoff", [ts1, ts4, *elements, *zetas], "k_tersoff_repulsive", [ts2, *elements]
        ),
    ]
    return Problem(launches, [silicon.output(energy)])


WORKLOADS = [
    Workload("lammps_eam", "LAMMPS", "apps/lammps_eam", eam),
    Workload("lammps_sw", "LAMMPS", "apps/lammps_sw", stillinger_weber),
    Workload("lammps_tersoff", "LAMMPS", "apps/lammps_tersoff", tersoff),
]
