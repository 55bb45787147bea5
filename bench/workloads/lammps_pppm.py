"""LAMMPS's particle-mesh electrostatics on water: spread the charges, and gather the field.

The launches are those of lib/gpu/lal_pppm.cpp. The FFTs between them run on the host, so the field
here is random. NumPy sorts the atoms into cells, because particle_map's order varies from run to run.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from .lammps_atoms import COULOMB, WATER_CHARGES, WATER_SPACING, Atoms, force_output, water_sites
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
    uniform,
)

ORDER, BLOCK, PENCILS_PER_BLOCK, MAX_ATOMS_PER_CELL = 5, 64, 2, 10
MESH_STEP = WATER_SPACING / 2
# The mesh starts this many steps below the box: one for atoms that drift out, and a half for rounding.
MESH_MARGIN = 1.5


def spline(x: Data) -> Data:
    """The centred B-spline, which weighs a mesh point `x` steps from an atom."""
    pieces = [
        (-1) ** k * math.comb(ORDER, k) * np.maximum(x + ORDER / 2 - k, 0) ** (ORDER - 1)
        for k in range(ORDER)
    ]
    weights: Data = np.sum(pieces, axis=0) / math.factorial(ORDER - 1)
    return weights


def spline_coefficients() -> Data:
    """By power, and by mesh point."""
    x = np.linspace(-0.5, 0.5, ORDER)
    return np.linalg.solve(np.vander(x, increasing=True), spline(x[:, None] + np.arange(ORDER) - ORDER // 2))


def stencil(cells: Data, offsets: Data) -> Iterator[tuple[tuple[Data, ...], Data]]:
    """For each point of the stencil, every atom's mesh point by z, y and x, and its weight."""
    for step in itertools.product(range(ORDER), repeat=3):
        yield tuple((cells + step).T[::-1]), spline(offsets + step - ORDER // 2).prod(axis=1)


def sort_into_cells(cell: Data, records: Data, cells: int) -> tuple[Array, Array]:
    """How many atoms each cell has, and their records by rank and cell."""
    counts, order = np.bincount(cell, minlength=cells), np.argsort(cell, kind="stable")
    rank = np.arange(len(cell)) - (counts.cumsum() - counts)[cell[order]]
    table = np.zeros((MAX_ATOMS_PER_CELL, cells, 4), f32)
    table[rank, cell[order]] = records[order]
    return Array("counts", counts.astype(i32)), Array("cell_atoms", table)


def pppm(size: Size, random: Random) -> Problem:
    molecules = size.pick((3, 4, 17), (48, 48, 48), (32, 32, 32))
    atoms = Atoms(water_sites(random, molecules), WATER_SPACING, ghost_range=0)
    x, charges = atoms.array(), WATER_CHARGES[atoms.owner % 3]
    x.data[:, :3] %= np.array(molecules[::-1]) * WATER_SPACING

    cell_shape = [2 * count + 3 for count in molecules]
    depth, height, width = mesh_shape = tuple(count + ORDER - 1 for count in cell_shape)
    steps = x.data[:, :3].astype(f64) / MESH_STEP + MESH_MARGIN
    cells = steps.astype(int)
    offsets = cells + 0.5 - steps
    records = np.column_stack([offsets, charges / MESH_STEP**3])
    cell = np.ravel_multi_index(tuple(cells.T[::-1]), cell_shape)

    coefficients = Array("rho_coeff", spline_coefficients().astype(f32))
    density, forces = blank("density", mesh_shape), blank("forces", (atoms.local, 4), f64)
    field = Array("field", uniform(random, (*mesh_shape, 4), -0.02, 0.02))
    orders = each(i32, [ORDER, ORDER * (ORDER - 1)])
    spread: list[Value] = [
        *sort_into_cells(cell, records, math.prod(cell_shape)), density, coefficients,
        *each(i32, [math.prod(cell_shape), width, height, depth, *cell_shape[::-1], ORDER - 1]), *orders,
    ]  # fmt: skip
    gather: list[Value] = [
        x, Array("charges", charges.astype(f32)), i32(atoms.local), field, coefficients,
        i32(width), i32(width * height), *each(f32, [-MESH_MARGIN * MESH_STEP] * 3 + [1 / MESH_STEP] * 3),
        *orders, f32(COULOMB), forces,
    ]  # fmt: skip

    def expected_density() -> Data:
        mesh = np.zeros(mesh_shape)
        for points, weights in stencil(cells, offsets):
            np.add.at(mesh, points, weights * records[:, 3])
        return mesh

    def expected_forces() -> Data:
        parts = [weights[:, None] * field.data[points][:, :3] for points, weights in stencil(cells, offsets)]
        total: Data = -COULOMB * charges[:, None] * np.sum(parts, axis=0)
        return total

    launches = [
        Launch("make_rho", blocks_for(height * depth, PENCILS_PER_BLOCK), BLOCK, spread),
        Launch("interp", blocks_for(atoms.local, BLOCK), BLOCK, gather),
    ]
    outputs = [Output(density, expected_density, tolerance=1e-5), force_output(forces, expected_forces)]
    return Problem(launches, outputs)


WORKLOADS = [Workload("lammps_pppm", "LAMMPS", "apps/lammps_pppm", pppm)]
