"""The environment variables that place data and compiled code. They are read at each use."""

import os
from pathlib import Path

import platformdirs

LIBSVM_SITE = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/"


def cache_folder() -> Path:
    """Where downloads, parsed files and compiled code are kept."""
    chosen = os.environ.get("STOCHOPT_BENCH_CACHE")
    try:
        return Path(chosen or platformdirs.user_cache_dir("stochopt-bench")).expanduser()
    except RuntimeError:  # a user without a home, as in some containers, has no cache
        return Path(os.devnull)


def kernel_folder() -> Path:
    """Where compiled kernels are kept: with numba's own code, if the user has placed that."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or cache_folder(), "kernels")


def data_folder() -> Path | None:
    """The user's own folder of files already downloaded."""
    chosen = os.environ.get("STOCHOPT_BENCH_DATA")
    return Path(chosen).expanduser() if chosen else None


def base_address() -> str:
    """The address of the LIBSVM collection or of its mirror, ending in a slash."""
    return (os.environ.get("STOCHOPT_BENCH_MIRROR") or LIBSVM_SITE).rstrip("/") + "/"
