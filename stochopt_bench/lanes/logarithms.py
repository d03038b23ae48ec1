"""Sums traced terms with one logarithm for many of them, as log a + log b = log(a b).

A logarithm is half the cost of a logistic loss. It is found in the traced expression, so any
function of the form `something + np.log(...)`, `np.log1p(...)` or `np.logaddexp(...)` gains.
"""

import operator
import re
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from stochopt_bench.lanes.arithmetic import fma, rarely
from stochopt_bench.lanes.program import Program
from stochopt_bench.lanes.value import INTEGER, Value

MOST_TERMS = 48  # whose product overflows only if they average over 2e6
_LOGARITHM = re.compile(r"lanes\.log(1p)?\.\d+")  # as `Program.shared` names them
_SUMS = {"fadd": operator.add, "fsub": operator.sub}


class Logarithm(NamedTuple):
    """A call of np.log or np.log1p."""

    function: np.ufunc
    argument: Value


def split_logarithm(term: Value) -> tuple[Value | float, Logarithm | None]:
    """What else the term adds to a logarithm, and that logarithm; or the term and None."""
    raw = term.raw
    if isinstance(raw, ir.CallInstr) and (found := _LOGARITHM.fullmatch(raw.callee.name)):
        argument = Value(term.tape, raw.args[0], term.width)
        return -0.0, Logarithm(np.log1p if found[1] else np.log, argument)
    if isinstance(raw, ir.Instruction) and raw.opname in _SUMS:
        left, right = (Value(term.tape, each, term.width) for each in raw.operands)
        rest, logarithm = split_logarithm(left)
        if logarithm is not None:
            return _SUMS[raw.opname](rest, right), logarithm
        rest, logarithm = split_logarithm(right)
        if logarithm is not None and raw.opname == "fadd":
            return left + rest, logarithm
    return term, None


class ShortSum:
    """A sum of at most MOST_TERMS terms, one to a lane.

    Where a factor is below 1, or the product overflows, a lane takes its logarithms one by one.
    That is checked once, at the end, so that adding a term needs no branch.
    """

    def __init__(self, program: Program) -> None:
        self._program, lanes = program, program.lanes
        self._rest = program.variable(0.0, lanes)
        # The product of all 1 + x, less 1, which keeps its precision when every x is tiny.
        self._excess = program.variable(0.0, lanes)
        self._signs = program.variable(0, lanes)  # negative once any x was
        self._arguments = program.local_buffer(MOST_TERMS * lanes)
        self._end = program.variable(0)
        self._function: np.ufunc | None = None

    def add(self, term: Value) -> None:
        """Add the term of each turn of a recorded loop."""
        rest, logarithm = split_logarithm(term)
        self._rest.value += rest
        if logarithm is None:
            return
        self._function, argument = logarithm
        self._arguments.store(self._end.value, argument, self._program.lanes)
        self._end.value += self._program.lanes
        x = argument if self._function is np.log1p else argument - 1.0
        self._signs.value |= x.view(INTEGER)
        excess = self._excess.value
        self._excess.value = fma(excess, x, excess + x)

    def total(self) -> Value:
        """The sum so far."""
        if self._function is None:
            return self._rest.value
        excess = self._excess.value
        unsafe = (self._signs.value < 0) | ~(excess < np.inf)
        return self._rest.value + rarely(unsafe, self._one_by_one, np.log1p(excess))

    def _one_by_one(self) -> Value:
        assert self._function is not None
        program = self._program
        total = program.variable(0.0, program.lanes)
        for start in program.range(0, self._end.value, program.lanes):
            total.value += self._function(self._arguments.load(start, program.lanes))
        return total.value
