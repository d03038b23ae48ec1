"""What a new process pays before it does any work."""

import os
import subprocess
import sys
import tempfile
import time

# asv reads these as the defaults of every benchmark in the file.
version = 1
number, repeat, min_run_count, warmup_time = 1, (1, 5, 0.5), 1, 0

_FIRST_RUN = """
import stochopt_bench as sb
suite = {"problems": ["synthetic-logistic"], "optimizers": ["saga"], "epochs": 1, "seeds": 1}
sb.run(suite, out="results", jobs=1, progress=False)
"""


def timer():
    """The CPU time of child processes, which waiting for a core does not add to."""
    if sys.platform == "win32":  # which does not count it
        return time.perf_counter()
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _python(*arguments, **options):
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL, **options)


def time_import():
    _python("-c", "from stochopt_bench import load, run")


def time_import_optimizers():
    _python("-c", "import stochopt_bench.optimizers")


def time_command_line():
    _python("-m", "stochopt_bench", "--help")


def time_cold_compile():
    with tempfile.TemporaryDirectory() as empty:
        _python("-c", _FIRST_RUN, cwd=empty, env=os.environ | {"NUMBA_CACHE_DIR": empty})
