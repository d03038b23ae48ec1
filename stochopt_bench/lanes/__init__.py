"""Turns scalar-looking Python into vector machine code. It knows nothing of optimization.

A function is called once on symbolic numbers, which record what is done to them. A `Value` records
machine instructions in a `Program`, which LLVM then compiles; it holds one number per lane, so
the same function serves any width. An `Expression` records a graph, which can be inspected first
and evaluated on values afterwards.
"""

from stochopt_bench.lanes import functions
from stochopt_bench.lanes.arithmetic import fma, joined, rarely, where
from stochopt_bench.lanes.expression import Expression
from stochopt_bench.lanes.memory import Buffer, Variable
from stochopt_bench.lanes.program import Program
from stochopt_bench.lanes.symbolic import NotTraceable, Symbolic
from stochopt_bench.lanes.value import Value

__all__ = [
    "Buffer",
    "Expression",
    "NotTraceable",
    "Program",
    "Symbolic",
    "Value",
    "Variable",
    "fma",
    "functions",
    "joined",
    "rarely",
    "where",
]
