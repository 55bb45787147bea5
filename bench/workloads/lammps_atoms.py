"""Atoms as LAMMPS's GPU package holds them: a disturbed lattice, its ghosts and its neighbour lists.

The package is built in mixed precision: positions are floats, and forces are summed in doubles. Under
CUDA 11 and later it reads them without textures. Every workload is an ordinary time step, on which
neither energy nor virial is wanted. The references differentiate each potential's energy numerically,
so they share no formula for a force with the kernels.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .model import NULL, Array, Data, Launch, Output, Random, Value, blocks_for, f32, f64, i32

# From lib/gpu/lal_pre_cuda_hip.h.
BLOCK_PAIR, BLOCK_ELLIPSE = 256, 128
THREADS_PER_ATOM, THREADS_PER_CHARGE, THREADS_PER_THREE = 4, 8, 2
MAX_SHARED_TYPES = 11

# The arguments engv, eflag and vflag.
NO_ENERGY: list[Value] = [NULL, i32(0), i32(0)]

CUBIC = np.zeros((1, 3))
FCC = np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]]) / 2
DIAMOND = np.concatenate([FCC, FCC + 0.25])


@dataclass(frozen=True)
class Neighbours:
    """Atom i's are `table[:counts[i], i]`. The other slots hold atom 0."""

    table: Data
    counts: Data

    def is_filled(self) -> Data:
        return np.arange(len(self.table))[:, None] < self.counts

    def pairs(self) -> tuple[Data, Data]:
        slot, atom = np.nonzero(self.is_filled())
        return atom, self.table[slot, atom]

    def packed(self, threads_per_atom: int) -> Data:
        """The layout of nbor_info in lal_aux_fun1.h, in which an atom's threads read adjacent words."""
        atoms = len(self.counts)
        table = np.pad(self.table, [(0, -len(self.table) % threads_per_atom), (0, 0)])
        rows = table.reshape(-1, threads_per_atom, atoms).transpose(0, 2, 1)
        return np.concatenate([np.arange(atoms), self.counts, rows.ravel()], dtype=i32)


class Atoms:
    """A periodic box of cubic cells. Its own atoms come first, then their images, the ghosts.

    `sites` holds the position of each atom within its cell, by the cell's z, y and x. Ghosts fill
    the cells that lie within `ghost_range` of the box.
    """

    def __init__(self, sites: Data, spacing: float, ghost_range: float) -> None:
        self.spacing = spacing
        self.basis = sites.mean(axis=(0, 1, 2))
        self.wander = float(np.linalg.norm(sites - self.basis, axis=-1).max())
        self.local = math.prod(sites.shape[:-1])

        margin = math.ceil(ghost_range / spacing)
        widths = [(margin, margin)] * 3 + [(0, 0)]
        own = np.arange(self.local, dtype=i32).reshape(sites.shape[:-1])
        self.grid = np.pad(own, widths, constant_values=-1)
        is_ghost = self.grid < 0
        self.grid[is_ghost] = self.local + np.arange(is_ghost.sum())

        self.site = np.argsort(self.grid, axis=None)
        self.owner = np.pad(own, widths, mode="wrap").ravel()[self.site]
        z, y, x, _ = np.unravel_index(self.site, self.grid.shape)
        corners = (np.stack([x, y, z], axis=1) - margin) * spacing
        self.positions = (corners + sites.reshape(-1, 3)[self.owner]).astype(f32)

    def array(self, types: Data | int = 1) -> Array:
        """Positions, with the type in the fourth float."""
        return Array("x", np.column_stack([self.positions, np.broadcast_to(f32(types), len(self.owner))]))

    def neighbours(self, cutoff: float, of_ghosts: bool = False) -> Neighbours:
        """Full lists. Only the sites of the lattice that an atom's neighbours can come from are tried."""
        reach = cutoff + 2 * self.wander
        cells = math.ceil(reach / self.spacing)
        # A last atom, infinitely far away, fills the cells beyond the ghosts.
        grid = np.pad(self.grid, [(cells, cells)] * 3 + [(0, 0)], constant_values=len(self.owner))
        site = np.argsort(grid, axis=None, kind="stable")
        axes = np.append(self.positions, np.full((1, 3), np.inf, f32), axis=0).T.copy()

        steps = np.array(list(itertools.product(range(-cells, cells + 1), repeat=3)))
        places = steps[:, None, ::-1] * self.spacing + self.basis
        offsets = (steps @ grid.strides[:3] // grid.itemsize)[:, None] + np.arange(len(self.basis))
        is_near = np.linalg.norm(places - self.basis[:, None, None], axis=-1) < reach

        counts = np.zeros(len(self.owner) if of_ghosts else self.local, i32)
        table = np.zeros((is_near.sum(axis=(1, 2)).max(), len(counts)), i32)
        for member in range(len(self.basis)):
            atoms = np.arange(member, len(counts), len(self.basis))
            own_sites, own_axes = site[atoms], axes[:, atoms].copy()
            for offset in np.setdiff1d(offsets[is_near[member]] - member, [0]):
                others = grid.take(own_sites + offset)
                is_hit = ((axes.take(others, axis=1) - own_axes) ** 2).sum(axis=0) < cutoff**2
                hits = atoms[is_hit]
                table[counts[hits], hits] = others[is_hit]
                counts[hits] += 1
        return Neighbours(table[: counts.max()], counts)

    def pair_forces(self, i: Data, j: Data, energy: Callable[[Data], Data]) -> Data:
        """`energy` gives each pair's, from the vector that leads from i to j."""
        return self.sum_by_atom(i, gradient(energy, self.positions[j].astype(f64) - self.positions[i]))

    def many_body_forces(self, neighbours: Neighbours, energy: Callable[[Data], Data]) -> Data:
        """`energy` gives each atom's, from `bonds`."""
        bonds = self.bonds(neighbours)
        forces = np.zeros((self.local, 3))

        def energy_with(slot: int, bond: Data) -> Data:
            return energy(np.concatenate([bonds[:slot], bond[None], bonds[slot + 1 :]]))

        for slot, others in enumerate(neighbours.table[:, : self.local]):
            slope = gradient(partial(energy_with, slot), bonds[slot])
            forces += slope - self.sum_by_atom(self.owner[others], slope)
        return forces

    def bonds(self, neighbours: Neighbours) -> Data:
        """The vectors from the box's own atoms, by slot and atom. An empty slot's is beyond any cutoff."""
        ends = self.positions[neighbours.table[:, : self.local]].astype(f64)
        return np.where(neighbours.is_filled()[:, : self.local, None], ends - self.positions[: self.local], 9)

    def sum_by_atom(self, atom: Data, vectors: Data) -> Data:
        return np.stack([np.bincount(atom, axis, self.local) for axis in vectors.T], axis=1)


def gradient(function: Callable[[Data], Data], vectors: Data) -> Data:
    """By central differences, for a function that gives one number for each vector."""
    step = 1e-6
    changes = [function(vectors + move) - function(vectors - move) for move in step * np.eye(3)]
    slopes: Data = np.stack(changes, axis=-1) / (2 * step)
    return slopes


def dot(a: Data, b: Data) -> Data:
    products: Data = (a * b).sum(axis=-1)
    return products


def length(vectors: Data) -> Data:
    lengths: Data = np.linalg.norm(vectors, axis=-1)
    return lengths


def directions(random: Random, shape: tuple[int, ...]) -> Data:
    vectors = random.standard_normal(shape)
    unit: Data = vectors / length(vectors)[..., None]
    return unit


def warm_lattice(random: Random, cells: tuple[int, int, int], basis: Data, deviation: float) -> Data:
    """Sites for `Atoms`, each moved by at most twice `deviation` along an axis."""
    sites: Data = basis + deviation * random.standard_normal((*cells, *basis.shape)).clip(-2, 2)
    return sites


WATER_SPACING = 3.104  # angstroms between molecules, at 1 g/cm3
WATER_CHARGES = np.array([-0.8476, 0.4238, 0.4238])
COULOMB = 332.06371  # qqrd2e in LAMMPS's real units


def water_sites(random: Random, cells: tuple[int, int, int]) -> Data:
    """An SPC/E molecule in each cell, turned at random: the oxygen, then its hydrogens."""
    oxygen = warm_lattice(random, cells, CUBIC, 0.1)
    first = directions(random, oxygen.shape)
    across = np.cross(first, directions(random, oxygen.shape))
    second = -first / 3 + math.sqrt(8 / 9) * across / length(across)[..., None]
    return np.concatenate([oxygen, oxygen + first, oxygen + second], axis=-2)


def by_type(name: str, entry: Sequence[float], types: int = MAX_SHARED_TYPES, rank: int = 2) -> Array:
    """A table by one, two or three types, which count from 1, whose only entry is the first type's."""
    table = np.zeros((types,) * rank + (len(entry),), f32)
    table[(1,) * rank] = entry
    return Array(name, table)


def over_atoms(kernel: str, atoms: int, block: int, threads: int, arguments: Sequence[Value]) -> Launch:
    """With `threads` for each atom, as in each style's loop() in lib/gpu/lal_STYLE.cpp."""
    return Launch(kernel, blocks_for(atoms, block // threads), block, arguments)


def force_output(forces: Array, reference: Callable[[], Data]) -> Output:
    """The kernels leave the fourth double of a force undefined."""
    return Output(forces, reference, tolerance=2e-4, view=lambda rows: rows[:, :3])
