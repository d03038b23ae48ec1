"""Evaluates many points of a linear model in one pass over the data, one point to a lane."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from stochopt_bench.data.dataset import Dataset, Matrix
from stochopt_bench.engine.evaluation import Evaluation
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.linear.panels import PanelLayout
from stochopt_bench.engine.linear.passes import GROUP_ROWS, Pass, pass_kernel, trace_pass
from stochopt_bench.engine.linear.storage import stored_rows
from stochopt_bench.engine.run import Run
from stochopt_bench.lanes.kernel import Call, aligned_zeros, register_lanes
from stochopt_bench.metrics import Metric, Split
from stochopt_bench.problems import Problem

QUEUE_BYTES = 2**27  # of the points that wait for a pass
_CACHE_BYTES = 2**19  # about what one core has to itself
_SHARED_CACHE_BYTES = 2**23  # about what all cores have, on a laptop
_SPARSE_WIDTH = 16  # numbers for each weight, which repay reading an entry of a sparse row
_MOST_REGISTERS = 32  # that a row's margins fill, since the loss's code grows with them
_MOST_POINTS = 64  # by then, reading the rows is a small part of a pass
_MOST_CHECKPOINTS = 16  # that wait, since a run goes on until it is seen to have diverged
_TRANSPOSED_WEIGHTS = 2**10  # at a time, whose lanes all stay in the cache
_MOST_SORTED = 2**23  # nonzeros, whose copy takes about 100 MB


def _point_bytes(problem: Problem) -> int:
    return 8 * problem.shape[0] * problem.classes


def _panel_lanes(problem: Problem) -> int:
    """A power of two. Many classes take the place of lanes."""
    if problem.classes > 1:
        lanes = register_lanes()
    else:
        lanes = _SPARSE_WIDTH if sparse.issparse(problem.X) else 4 * register_lanes()
    while lanes > 1 and _is_too_wide(problem, lanes):
        lanes //= 2
    return lanes


def _is_too_wide(problem: Problem, lanes: int) -> bool:
    width, size = lanes * problem.classes, lanes * _point_bytes(problem)
    if sparse.issparse(problem.X) and size > _CACHE_BYTES and width >= _SPARSE_WIDTH:
        return True  # with one cache line for each weight, more of the frequent ones stay near
    return width > _MOST_REGISTERS * register_lanes() or size > QUEUE_BYTES


def queue_lanes(problem: Problem, setups: int) -> int:
    """How many points are evaluated together, for a run of so many setups."""
    # Sparse rows reach all over a panel, so more panels than the cache holds would gain nothing.
    room = _CACHE_BYTES if sparse.issparse(problem.X) else QUEUE_BYTES
    wanted = min(_MOST_POINTS, _MOST_CHECKPOINTS * setups, room // _point_bytes(problem))
    lanes = _panel_lanes(problem)
    return lanes * max(wanted // lanes, -(-setups // lanes))


def _layout(problem: Problem, X: Matrix, lanes: int) -> PanelLayout:
    stored, is_large = stored_rows(problem, X), lanes * _point_bytes(problem) > _SHARED_CACHE_BYTES
    return PanelLayout(lanes, problem.classes, problem.intercept, stored.format, is_large)


def trace_metric(metric: Metric, problem: Problem) -> None:
    """Trace a metric of rows without compiling it, to raise any mistake in it."""
    layout = _layout(problem, problem.X, lanes=1)
    trace_pass(Pass("", layout, False, False, False, (metric,), problem.loss))


class _Rows(NamedTuple):
    """One split of a problem's data."""

    X: Matrix
    y: np.ndarray
    sample_weight: np.ndarray | None


# Each order, with the rows in it. Problems that differ only in their objective share a dataset.
_sorted: WeakKeyDictionary[Dataset, dict[Split, tuple[np.ndarray, Matrix]]] = WeakKeyDictionary()


def _rows_in_order(problem: Problem, split: Split) -> _Rows:
    """Sparse rows are copied in order of length, so that the processor foresees where each ends."""
    X, y = problem.split(split)
    weights = problem.sample_weight if split == "train" else None
    if isinstance(X, np.ndarray) or X.nnz > _MOST_SORTED:
        return _Rows(X, y, weights)
    known = _sorted.setdefault(problem.dataset, {})
    if split not in known:
        order = np.argsort(np.diff(X.indptr), kind="stable")
        known.setdefault(split, (order, X[order]))  # of two threads, the first one's is kept
    order, X = known[split]
    return _Rows(X, y[order], None if weights is None else weights[order])


def _block_rows(X: Matrix, panel: np.ndarray) -> int:
    """Whole groups of rows that fill half of the cache, unless it is better left to one panel."""
    if sparse.issparse(X) and panel.nbytes > _CACHE_BYTES:
        return X.shape[0]
    groups = _CACHE_BYTES // 2 * X.shape[0] // max(8 * X.size * GROUP_ROWS, 1)
    return GROUP_ROWS * max(groups, 1)


class LinearEvaluator:
    """The `Evaluator` of a linear model. Its slots lie in panels, as [panel][weight][class][lane].

    Args:
        problem: The problem whose points will be measured.
        setups: How many points each checkpoint brings.
        metrics: What is wanted besides the objective.
        identity: Changes whenever the code of the loss or of these metrics does.
    """

    def __init__(
        self, problem: Problem, setups: int, metrics: Sequence[Metric], identity: str
    ) -> None:
        self.capacity, self._lanes = queue_lanes(problem, setups), _panel_lanes(problem)
        self._problem, self._identity = problem, identity
        shape = (self.capacity // self._lanes, problem.shape[0], problem.classes, self._lanes)
        self._points = aligned_zeros(*shape)
        wants_gradient = any(metric.uses("gradient") for metric in metrics)
        self._gradients = aligned_zeros(*shape) if wants_gradient else None
        self._passes = [
            self._bind(split, tuple(metric for metric in metrics if metric.rows == split))
            for split in {"train", *(metric.rows for metric in metrics if metric.rows)}
        ]

    def _bind(self, split: Split, metrics: tuple[Metric, ...]) -> tuple[Pass, Call]:
        problem, training = self._problem, split == "train"
        X, y, weights = _rows_in_order(problem, split)
        plan = Pass(
            identity=repr((self._identity, [metric.name for metric in metrics])),
            layout=_layout(problem, X, self._lanes),
            with_objective=training,
            with_gradient=training and self._gradients is not None,
            weighted=weights is not None,
            metrics=metrics,
            loss=problem.loss,
        )
        call, panels = Call(pass_kernel(plan)), len(self._points)
        call.allocate({"rows": len(y), "d": problem.d, "weights": problem.shape[0]})
        call.update(stored_rows(problem, X).arguments | {"y": y})
        call["block_rows"] = _block_rows(X, self._points[0])
        call.update({"l2": problem.l2, "l1": problem.l1, "sample_weight": weights})
        call.update({"points": self._points, "gradients": self._gradients})
        call["sums"] = aligned_zeros(*call.kernel.shape_of("sums", {"panels": panels}))
        return plan, call

    def hold(self, run: Run, slot: int) -> None:
        """Copy the point of each of the run's setups, into the slots from this one on."""
        count = len(run.setups)
        if isinstance(run, Pack):
            self._hold_lanes(run.output[..., :count], slot)
            return
        for lane in range(count):
            self._hold_lanes(run.point(lane).reshape(-1, self._problem.classes, 1), slot + lane)

    def _hold_lanes(self, points: np.ndarray, slot: int) -> None:
        """Copy from [coordinate][class][lane], where any intercept is the last coordinate."""
        d = self._problem.d
        while points.shape[-1]:
            panel, lane = divmod(slot, self._lanes)
            count = min(points.shape[-1], self._lanes - lane)
            # As one item for each coordinate: NumPy is slow to copy many short rows.
            item = np.dtype((np.void, 8 * count))
            source = points[..., :count].view(item)
            target = self._points[panel, ..., lane : lane + count].view(item)
            target[:d] = source[:d]
            if self._problem.intercept:
                target[d] = source[-1]
            points, slot = points[..., count:], slot + count

    def evaluate(self, count: int) -> Evaluation:
        """Measure the points in the first `count` slots."""
        problem, panels = self._problem, -(-count // self._lanes)
        if self._gradients is not None:
            self._gradients[:panels] = 0.0
        means = {}
        for plan, call in self._passes:
            call["panels"], call.arrays["sums"][:] = panels, 0.0
            call()
            sums = call.arrays["sums"][:, :, 0].swapaxes(0, 1).reshape(-1, self.capacity)[:, :count]
            for metric, total in zip(plan.metrics, sums, strict=False):
                means[metric.name] = total / call["rows"]
            if plan.with_objective:
                with np.errstate(all="ignore"):
                    objective = sums[-2] / call["rows"] + sums[-1]
        found = _Points(problem, self._points, self._gradients, count)
        if extra := problem.penalty.extra:
            with np.errstate(all="ignore"):
                objective += [extra.value(w[: problem.d]) for w in found.points]
        return Evaluation(objective, means, found.point, found.gradient)


@dataclass(frozen=True)
class _Points:
    """The first `count` slots in the problem's shape, all taken out at once when one is wanted."""

    problem: Problem
    panels: np.ndarray
    gradient_sums: np.ndarray | None
    count: int

    def _stacked(self, panels: np.ndarray) -> np.ndarray:
        stacked, lanes = np.empty((self.count, panels[0, ..., 0].size)), panels.shape[-1]
        for slot in range(0, self.count, lanes):
            by_lane = panels[slot // lanes].reshape(-1, lanes).T[: self.count - slot]
            # Piece by piece, or each lane would read a wide panel from memory again.
            for start in range(0, stacked.shape[1], _TRANSPOSED_WEIGHTS):
                piece = slice(start, start + _TRANSPOSED_WEIGHTS)
                stacked[slot : slot + lanes, piece] = by_lane[:, piece]
        return stacked.reshape(self.count, *self.problem.shape)

    @cached_property
    def points(self) -> np.ndarray:
        return self._stacked(self.panels)

    @cached_property
    def gradients(self) -> np.ndarray:
        assert self.gradient_sums is not None
        problem, gradients = self.problem, self._stacked(self.gradient_sums)
        gradients /= len(problem.y)
        gradients[:, : problem.d] += problem.penalty.smooth_gradient(self.points[:, : problem.d])
        return gradients

    def point(self, slot: int) -> np.ndarray:
        return self.points[slot]

    def gradient(self, slot: int) -> np.ndarray:
        return self.gradients[slot]
