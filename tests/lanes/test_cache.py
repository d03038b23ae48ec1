import os
import subprocess
import sys

import numpy as np
import platformdirs
import pytest

from stochopt_bench.lanes import Program
from stochopt_bench.lanes.kernel import Call, Kernel

SCRIPT = """
import sys
import numpy as np
from helper import formula
from stochopt_bench.lanes import Program, compiler
from stochopt_bench.lanes.kernel import Call, Kernel

compilations, object_file = [], compiler.object_file
compiler.object_file = lambda *given: compilations.append(1) or object_file(*given)

for offset in map(float, sys.argv[1:]):
    program = Program(1)
    number = program.buffer("x", (1,))
    number.store(0, formula(number[0]) + offset)
    kernel, x = Kernel(program), np.array([3.0])
    call = Call(kernel)
    call["x"] = x
    call()
    print(x[0], int(not compilations))
    compilations.clear()
assert "numba" not in sys.modules
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "helper.py").write_text("def formula(x): return x * x")

    def launch(*offsets, **settings):
        settings |= {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, str(tmp_path / "script.py"), *map(str, offsets)]
        return subprocess.Popen(
            command, env=os.environ | settings, stdout=subprocess.PIPE, text=True
        )

    return launch


def values_and_hits(process):
    lines = process.communicate()[0].splitlines()
    assert process.returncode == 0
    return [tuple(map(float, line.split())) for line in lines]


def test_a_new_process_loads_a_kernel_until_a_helper_is_edited(start, tmp_path):
    assert values_and_hits(start(0)) == [(9, 0)]
    assert values_and_hits(start(0)) == [(9, 1)]
    (tmp_path / "helper.py").write_text("def formula(x): return x + x")
    assert values_and_hits(start(0)) == [(6, 0)]


def test_processes_that_compile_at_once_do_not_swap_entries(start):
    for process in [start(*range(6)), start(*range(5, -1, -1))]:
        assert sorted(value for value, _ in values_and_hits(process)) == list(range(9, 15))
    assert values_and_hits(start(*range(6))) == [(9 + offset, 1) for offset in range(6)]


def test_a_kernel_runs_where_there_is_no_folder_to_cache_it_in(start, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert values_and_hits(start(0)) == [(9, 0)]


def test_a_kernel_runs_for_a_user_without_a_home(monkeypatch):
    def no_home(_):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.setattr(platformdirs, "user_cache_dir", no_home)
    for name in ("STOCHOPT_BENCH_CACHE", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name)
    program, x = Program(1), np.zeros(1)
    program.buffer("x", (1,)).store(0, 1234.5)
    call = Call(Kernel(program))
    call["x"] = x
    call()
    assert x[0] == 1234.5


def test_damaged_entries_are_compiled_again(start, tmp_path):
    values_and_hits(start(*range(5)))
    empty, cut, flipped, swapped, whole = (tmp_path / "cache" / "kernels").iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:200])
    content = bytearray(flipped.read_bytes())
    content[100] ^= 1
    flipped.write_bytes(content)
    swapped.write_bytes(whole.read_bytes())
    values, hits = zip(*values_and_hits(start(*range(5))), strict=True)
    assert (values, sum(hits)) == ((9, 10, 11, 12, 13), 1)
    assert values_and_hits(start(*range(5))) == [(9 + offset, 1) for offset in range(5)]


def test_another_processor_has_entries_of_its_own(start):
    assert values_and_hits(start(0)) == [(9, 0)]
    assert values_and_hits(start(0, NUMBA_CPU_NAME="generic")) == [(9, 0)]
