"""Traces an estimator: its terms on a batch's rows, its tables, and its full passes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stochopt_bench.engine.estimator_inputs import estimator_inputs
from stochopt_bench.engine.linear.batch import Batch
from stochopt_bench.engine.linear.layout import BLOCK
from stochopt_bench.engine.linear.mixing import own_terms
from stochopt_bench.engine.linear.row_loss import RowLoss
from stochopt_bench.engine.linear.rows import Row, Tile, Vector
from stochopt_bench.engine.linear.stepper import Margins, Stepper
from stochopt_bench.engine.stages import run_input
from stochopt_bench.lanes import Buffer, Value, where
from stochopt_bench.lanes.memory import Role
from stochopt_bench.plugins.parts import Terms


class TracedEstimator:
    """The estimator of a step kernel. It hands its terms to the stepper."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.plan, self.estimator = stepper, stepper.plan, stepper.plan.estimator
        self.program, self.rows = stepper.program, stepper.rows
        self.loss = RowLoss(self.rows, self.plan)
        # The loss of what was read last, if a schedule asks for it and no line search supplies it.
        self.batch_loss = None
        if "batch_loss" in self.plan.update.inputs and not self.plan.update.reads_line:
            self.batch_loss = self.program.variable(0.0, self.program.lanes)
        self._counts_seen = self.estimator.takes("seen") or "seen" in self.plan.update.inputs
        self._growing_means: list[str] = []

    def table(self, name: str) -> Buffer:
        """One of the estimator's own."""
        return self._for_each_row(f"table {name}", "state")

    def _anchor_slopes(self) -> Buffer:
        return self._for_each_row("anchor slopes", "scratch")

    def _for_each_row(self, name: str, role: Role) -> Buffer:
        """A number for each row, class and lane."""
        shape = ("rows", self.plan.layout.classes, self.plan.layout.lanes)
        return self.program.buffer(name, shape, role=role)

    def _store(self, name: str, row: Row, value: Value) -> None:
        width = self.plan.layout.width
        self.table(name).store(row.number * width, value, width)

    def _seen_flags(self) -> Buffer:
        return self.program.buffer("seen flags", ("rows",), np.uint8, "scratch")

    def full_pass(self, point: Vector, anchor: str = "") -> None:
        """Set the mean, and the table if there is one; or else a further anchor's own mean."""
        rows, share = self.rows, 1.0 / self.program.integer("n")
        width = self.plan.layout.width
        mean = self.stepper.vector(f"mean {anchor}_mean") if anchor else self.stepper.mean
        assert mean is not None
        batch_loss = self.batch_loss if self.plan.refresh == "instead" and not anchor else None
        if batch_loss:
            batch_loss.value = 0.0
        for at in rows.everywhere():
            mean[at] = 0.0
        for tile in rows.all_tiles():
            margins = rows.margins(tile, point)
            slopes = self.loss.slopes(tile, margins)
            for row, margin, slope in zip(tile, margins, slopes, strict=True):
                if self.estimator.uses("stored") and not anchor:
                    self._store("stored", row, slope)
                    if self._counts_seen:
                        self._see(row)
                if self.plan.keeps_anchor_slopes and not anchor:
                    self._anchor_slopes().store(row.number * width, slope, width)
                if batch_loss:
                    batch_loss.value += share * self.loss.value(row, margin)
            rows.add(tile, {mean: [slope * share for slope in slopes]})

    def sample(self, batch: Batch) -> None:
        """Read the batch's rows, and have the stepper collect their terms."""
        self._begin(batch)
        for tile in batch.tiles():
            for row in tile:
                self._prefetch(batch, row)
            margins, slopes = self._read(batch, tile)
            terms = []
            for k, row in enumerate(tile):
                at_row = {point: each[k] for point, each in slopes.items()}
                terms.append(self._terms(_TracedRow(self, batch, row, margins[k], at_row)))
                if self.batch_loss:
                    share = batch.weight(row, self.plan.corrects_sampling)
                    self.batch_loss.value += share * self.loss.value(row, margins[k])
            self.stepper.collect(batch, tile, margins, terms)

    def _begin(self, batch: Batch) -> None:
        if self.batch_loss:
            self.batch_loss.value = 0.0
        if self._counts_seen:
            for tile in batch.tiles():
                for row in tile:
                    self._see(row)
        if decay := self.estimator.decay:
            numbers = {name: run_input(self.program, name) for name in decay.INPUTS}
            (factor,) = self.plan.trace(self.program, decay, numbers)
            self.stepper.decay_mean(factor)

    def _see(self, row: Row) -> None:
        self.program.counter("seen").value += 1 - self._seen_flags()[row.number]
        self._seen_flags().store(row.number, 1)

    def _read(self, batch: Batch, tile: Tile) -> tuple[list[Value], Margins]:
        """The margins at w, and the slopes at each point that the estimator names."""
        points = list(self.estimator.points.values())
        if self.plan.update.reads_line and points == ["w"]:  # the line search has read them
            margins, slopes = ([batch.get(x, row) for row in tile] for x in ("margin", "slope"))
            return margins, {"w": slopes}
        at = self.stepper.margins(tile)
        if "previous" in points:
            at["previous"] = [batch.get("previous", row) for row in tile]
            if self.plan.refresh != "instead":  # the first step has only w to look back to
                is_first = self.stepper.t.value == 0
                at["previous"] = list(map(partial(where, is_first), at["w"], at["previous"]))
        by_point = {point: self.loss.slopes(tile, at[point]) for point in points if point in at}
        if self.plan.keeps_anchor_slopes:
            kept, width = self._anchor_slopes(), self.plan.layout.width
            by_point["anchor"] = [kept.load(row.number * width, width) for row in tile]
        return at["w"], by_point

    def _terms(self, sampled: "_TracedRow") -> Terms:
        terms, *others = (
            plan.trace(self.program, plan.estimator, estimator_inputs(plan.estimator, sampled))
            for plan in (self.plan, *self.plan.other_methods)
        )
        if others:
            terms = own_terms(self.program.per_lane("method_numbers"), [terms, *others])
        for name, value in terms.entries.items():
            self._store(name, sampled.row, value)
        self._growing_means = list(terms.means)
        for name, value in terms.means.items():
            sampled.batch.put(f"mean {name}", sampled.row, value)
        return terms

    def _prefetch(self, batch: Batch, row: Row) -> None:
        batch.announce(row)
        assert row.upcoming is not None
        plan, width = self.plan, self.plan.layout.width
        tables = [self.table(name) for name in self.estimator.tables]
        if plan.keeps_anchor_slopes:
            tables.append(self._anchor_slopes())
        for table in tables:
            for line in range(0, width, BLOCK):
                table.prefetch(row.upcoming * width + line)
        if self._counts_seen:
            self._seen_flags().prefetch(row.upcoming)
        tracks_norms = plan.stepper in ("lazy-norms", "lazy-average")
        tracks_norms |= plan.single and plan.update.reads_line
        used = {
            "row_norms2": tracks_norms or self.estimator.uses("row_norm2"),
            "row_weights": plan.corrects_sampling,
            "sample_weight": plan.has_sample_weights,
        }
        for name, is_used in used.items():
            if is_used:
                self.rows.per_row(name).prefetch(row.upcoming)

    def look_ahead(self, batch: Batch) -> None:
        """Before a move: read the next batch, which saves keeping the previous iterate."""
        if self.estimator.uses("previous_slope"):
            following = batch.following()
            for tile in following.tiles():
                for row, margin in zip(tile, self.stepper.margins(tile)["w"], strict=True):
                    following.put("previous", row, margin, lasting=True)

    def grow_means(self, batch: Batch) -> None:
        """After a move: add the batch's rows to the further means."""
        names = [f"mean {name}" for name in self._growing_means]
        if not names:
            return
        for tile in batch.tiles():
            terms = {name: [batch.get(name, row) for row in tile] for name in names}
            self.rows.add(tile, {self.stepper.vector(name): terms[name] for name in names})


@dataclass
class _TracedRow:
    """The `SampledRows` of a kernel."""

    owner: TracedEstimator
    batch: Batch
    row: Row
    margin_at_w: Value
    slopes: dict[str, Value]

    def margin(self) -> Value:
        return self.margin_at_w

    def slope(self, point: str) -> Value:
        return self.slopes[point]

    def entry(self, table: str) -> Value:
        width = self.owner.plan.layout.width
        return self.owner.table(table).load(self.row.number * width, width)

    def weight(self) -> Value:
        return self.batch.weight(self.row, self.owner.plan.corrects_sampling)

    def target(self) -> Value:
        return self.owner.rows.target(self.row)

    def norm2(self) -> Value:
        return self.owner.rows.per_row("row_norms2")[self.row.number]

    def of_run(self, name: str) -> Any:
        if name == "sample_weight":
            return self.owner.loss.weighted(self.row, self.owner.program.number(1.0))
        return self.owner.plan.loss if name == "loss" else run_input(self.owner.program, name)
