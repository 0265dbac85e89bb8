"""Places clusters on a grid of tiles: a constructive start, then cool simulated annealing.

The starts are the clusters in packing order, snaking down the columns, and an embedding of the
cluster graph by pivot multidimensional scaling (Brandes and Pich, 2006).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from neurotile.compiler.anneal import Board, Bundles, sweep
from neurotile.compiler.design import Floats, Ints, ints, rank_in_run, starts_of
from neurotile.compiler.pack import Packing

_MOST_PINS = 64  # a net to more clusters costs about the same wherever they stand
_PIVOTS = 32
_TEMPERATURES = 40
Q = dict(hot=0.1, warm=0.03, moves=400, cap=60000)


@dataclass(frozen=True, eq=False)
class Placement:
    """The site of each cluster."""

    rows: int
    columns: int
    row: Ints
    column: Ints
    cost: float

    def stretched(self, rows: int, columns: int) -> "Placement":
        """The same arrangement, with empty rows and columns spread evenly through it."""
        row = (2 * self.row.astype(np.int64) + 1) * rows // (2 * self.rows)
        column = (2 * self.column.astype(np.int64) + 1) * columns // (2 * self.columns)
        return Placement(rows, columns, ints(row), ints(column), self.cost)


class Placer:
    """Places one packing, on grids of any shape."""

    def __init__(self, packing: Packing) -> None:
        self.count = len(packing)
        self.need = ints(np.column_stack([packing.sizes, packing.widths]))
        self.all_bundles = _bundles(packing, None)
        self.bundles = self.all_bundles
        if np.diff(self.all_bundles.starts).max(initial=0) > _MOST_PINS:
            self.bundles = _bundles(packing, _MOST_PINS)

    def natural_rows(self) -> list[int]:
        """Heights that suit the design: its embedding's, and that of its commonest net."""
        height, width = np.ptp(self._embedding, axis=0) + 1e-9
        aspect = np.clip(height / width, 1, 4)
        rows = [round(np.sqrt(self.count * aspect))]
        pins = np.diff(self.bundles.starts)
        if len(pins) and (common := np.bincount(pins, self.bundles.weight * pins).argmax()) > 4:
            rows.append(int(common))
        return sorted({min(each, self.count) for each in rows})

    def start(self, rows: int, columns: int) -> Placement:
        """The best constructive placement."""
        index = np.arange(self.count)
        column, down = np.divmod(index, rows)
        sites = [(np.where(column % 2, rows - 1 - down, down), column)]
        if self.count > 8:
            points = self._embedding
            sites += [_legalise(each, rows, columns) for each in (points, points[:, ::-1])]
        boards = [self._board(rows, columns, *each, None) for each in sites]
        return min((self._finish(board) for board in boards), key=lambda each: each.cost)

    def anneal(
        self, start: Placement, rng: np.random.Generator, room: Ints | None = None, heat: float = 1
    ) -> Placement | None:
        """Improve a placement. `room[row, column]` limits the neurons and lines of each site.

        Returns None if the clusters cannot all be given a site with enough room.
        """
        row, column = start.row, start.column
        if room is not None:
            if (site := _make_fit(start, self.need, room)) is None:
                return None
            row, column = np.divmod(site, start.columns)
        board = self._board(start.rows, start.columns, row, column, room)
        best = self._finish(board)
        if len(board.cost) == 0 or board.occupant.size == 1:
            return best
        moves = min(Q["moves"] * self.count // 4, max(Q["cap"], 8 * self.count))
        # A small design can afford to melt; a large one must keep the order that it started with.
        scale = self.bundles.weight @ np.diff(self.bundles.starts) / self.count
        hottest = heat * scale * (Q["hot"] if moves >= 50 * self.count else Q["warm"])
        reach = float(max(start.rows, start.columns) if moves >= 50 * self.count else 2)
        for temperature in np.geomspace(hottest, scale / 500, _TEMPERATURES):
            kept = sweep(self.bundles, board, rng.random((moves, 4)), temperature, round(reach))
            reach = np.clip(reach * (0.75 + kept / moves), 2, 4096)
            if board.cost.sum() < best.cost:
                best = self._finish(board)
        return best

    def _board(
        self,
        rows: int,
        columns: int,
        row: NDArray[np.integer],
        column: NDArray[np.integer],
        room: Ints | None,
    ) -> Board:
        occupant = np.full((rows, columns), -1, np.int32)
        occupant[row, column] = np.arange(self.count)
        if room is None:
            room = np.tile(self.need.max(axis=0), (rows, columns, 1))
        mark = np.full(self.count + 1, -1, np.int32)
        cost = np.zeros(len(self.bundles.weight))
        row, column = ints(row).copy(), ints(column).copy()
        return Board(row, column, occupant, self.need, ints(room), mark, cost, cost.copy())

    def _finish(self, board: Board) -> Placement:
        sweep(self.bundles, board, np.empty((0, 4)), 0.0, 0)
        rows, columns = board.occupant.shape
        return Placement(rows, columns, board.row.copy(), board.column.copy(), board.cost.sum())

    @cached_property
    def _embedding(self) -> Floats:
        """A point for each cluster, turned to fill the smallest box, the longer side first."""
        bundles, count = self.bundles, self.count
        if count < 3:
            return np.zeros((count, 2))
        sizes = np.diff(bundles.starts)
        ones, others = np.repeat(bundles.pins[bundles.starts[:-1]], sizes), bundles.pins
        weight = np.repeat(bundles.weight, sizes)
        graph = coo_array((weight, (ones, others)), shape=(count, count)).tocsr()
        # Chain the separate parts together, so that every distance is finite.
        part = csgraph.connected_components(graph, directed=False)[1]
        joint = np.flatnonzero(np.diff(part))
        graph += coo_array((np.ones(len(joint)), (joint, joint + 1)), shape=graph.shape)
        graph = graph + graph.T
        graph.data = 1 + 1 / np.sqrt(graph.data)

        distances, nearest = [], np.full(count, np.inf)
        for _ in range(min(_PIVOTS, count)):
            distances.append(csgraph.dijkstra(graph, indices=int(nearest.argmax())))
            nearest = np.minimum(nearest, distances[-1])
        squares = np.square(distances).T
        squares -= squares.mean(axis=0)
        squares -= squares.mean(axis=1, keepdims=True)
        vectors, values, _ = np.linalg.svd(squares, full_matrices=False)
        plane = (vectors[:, :2] * np.sqrt(values[:2])) @ [1, 1j]
        turns = np.outer(np.exp(1j * np.radians(np.arange(0, 90, 1.5))), plane)
        plane = turns[(np.ptp(turns.real, axis=1) * np.ptp(turns.imag, axis=1)).argmin()]
        points = np.column_stack([plane.real, plane.imag])
        return np.asarray(points[:, np.argsort(-np.ptp(points, axis=0))])


def _bundles(packing: Packing, most_pins: int | None) -> Bundles:
    design, sinks = packing.design, packing.sinks
    source = np.append(sinks.source, design.first_neuron + np.arange(design.neurons))
    keys = np.unique(source.astype(np.int64) << 32 | np.append(sinks.cluster, packing.cluster))
    source, cluster = keys >> 32, ints(keys & 0xFFFFFFFF)
    _, first, pins = np.unique(source, return_index=True, return_counts=True)
    from_pad = source[first] < design.first_neuron
    # Nets that join the same clusters have the same sum of the clusters' random tags.
    tags = np.random.default_rng(0).integers(1 << 63, size=len(packing), dtype=np.uint64)
    digest = np.add.reduceat(tags[cluster], first) + from_pad
    nets = np.flatnonzero(((pins > 1) | from_pad) & (pins <= (most_pins or len(packing))))
    _, sample, weight = np.unique(digest[nets], return_index=True, return_counts=True)
    order = np.argsort(sample)
    nets, weight = nets[sample[order]], weight[order]
    bundle = np.repeat(np.arange(len(nets)), pins[nets])
    members = cluster[first[nets][bundle] + rank_in_run(bundle)]
    return Bundles(
        starts=starts_of(bundle, len(nets)),
        pins=members,
        weight=weight.astype(np.float64),
        from_pad=ints(from_pad[nets]),
        cluster_starts=starts_of(members, len(packing)),
        bundles=ints(bundle[np.argsort(members, kind="stable")]),
    )


def _legalise(points: Floats, rows: int, columns: int) -> tuple[Ints, Ints]:
    """Distinct sites that keep the order of `points`, in as square a block as the grid allows."""
    count = len(points)
    used = int(np.clip(round(np.sqrt(count * columns / rows)), -(-count // rows), columns))
    column = np.empty(count, np.int32)
    column[np.argsort(points[:, 1], kind="stable")] = np.arange(count) * used // count
    order = np.lexsort((points[:, 0], column))
    row = np.empty(count, np.int32)
    row[order] = rank_in_run(column[order])
    return row, column


def _make_fit(start: Placement, need: Ints, room: Ints) -> NDArray[np.intp] | None:
    """Give each cluster, the largest first, the free site with enough room nearest its own."""
    site_row, site_column = np.indices(room.shape[:2]).reshape(2, -1)
    room = room.reshape(-1, 2)
    site = (start.row * start.columns + start.column).astype(np.intp)
    free = np.ones(len(room), np.bool_)
    for cluster in np.lexsort((-need[:, 1], -need[:, 0])):
        if not (free[site[cluster]] and (room[site[cluster]] >= need[cluster]).all()):
            options = np.flatnonzero(free & (room >= need[cluster]).all(axis=1))
            if len(options) == 0:
                return None
            down, across = (
                site_row[options] - start.row[cluster],
                site_column[options] - start.column[cluster],
            )
            site[cluster] = options[(np.abs(down) + 2 * np.abs(across)).argmin()]
        free[site[cluster]] = False
    return site
