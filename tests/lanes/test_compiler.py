"""What kernels ask of other platforms, whose code can be compiled here but not run."""

import re

import llvmlite.binding as llvm
import numpy as np

from stochopt_bench.lanes import Program, compiler
from stochopt_bench.lanes.symbolic import NUMPY


def every_function_of_reals(dtype):
    program = Program(1)
    numbers = program.buffer("x", (1000,), dtype)
    functions = [each for each in NUMPY if isinstance(each, np.ufunc)]
    for place, function in enumerate(functions, 2):
        if {"d->d", "dd->d"} & set(function.types):
            numbers.store(place, function(*(numbers[k] for k in range(function.nin))))
    return program.finish()


def test_every_c_function_that_an_old_windows_machine_calls_is_bound():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target, called = compiler.Processor("x86_64-pc-windows-msvc-elf", "generic", ""), set()
    for dtype in (np.float32, np.float64):
        content = compiler.object_file(every_function_of_reals(dtype), "KERNEL", target)
        sections = llvm.ObjectFileRef.from_data(content).sections()
        (names,) = [each.data() for each in sections if each.name() == b".strtab"]
        called |= {name.decode() for name in re.findall(rb"(?<=\0)[a-z]\w+(?=\0)", names)}
    assert {name.removesuffix("f") for name in called} == set(compiler.C_FUNCTIONS)
