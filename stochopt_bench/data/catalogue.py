"""The data sets that can be named, and which of them are on this machine."""

import functools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from stochopt_bench import locations

LOSS_OF_TASK = {"binary": "logistic", "multiclass": "softmax", "regression": "squared"}


@dataclass(frozen=True)
class RemoteFile:
    """A file of the LIBSVM collection, and the shape that it must have."""

    path: str  # below the collection's address
    n: int
    d: int
    checksum: str | None = None  # "algorithm:digits", only where one has been published
    copy: Path | None = None  # a place to look first

    @property
    def name(self) -> str:
        """The file's name, without its folder."""
        return PurePosixPath(self.path).name

    @property
    def address(self) -> str:
        """Where it is downloaded from."""
        return locations.base_address() + self.path

    @property
    def cache_path(self) -> Path:
        """Where a download is kept."""
        return locations.cache_folder() / "libsvm" / self.path

    def find(self) -> Path | None:
        """The user's copy, packed or unpacked, or else the downloaded one."""
        places = [self.copy] if self.copy else []
        if folder := locations.data_folder():
            places += [folder / self.path, folder / self.name]
        places += [place.with_name(self.name.removesuffix(".bz2")) for place in places]
        return next((place for place in (*places, self.cache_path) if place.is_file()), None)


@dataclass(frozen=True)
class Entry:
    """A set in the catalogue. datasets/README.md explains the fields."""

    name: str
    source: str  # scikit-learn, synthetic or LIBSVM
    task: str
    d: int
    credit: str
    n: int | None = None
    n_test: int | None = None
    size: int | None = None  # bytes of the training file
    train: RemoteFile | None = None
    test: RemoteFile | None = None
    test_on_request: bool = False
    row_shape: Sequence[int] = ()  # of an image


@functools.cache
def entries() -> dict[str, Entry]:
    """Every set in the catalogue, by name."""
    listed = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text("utf-8"))
    for fields in listed.values():
        for split, rows in (("train", "n"), ("test", "n_test")):
            if split in fields:
                fields[split] = RemoteFile(**fields[split], n=fields[rows], d=fields["d"])
    return {name: Entry(name, **fields) for name, fields in listed.items()}


def describe() -> list[dict[str, Any]]:
    """One record per set. `cached` is true when loading it needs no download."""
    records = []
    for entry in entries().values():
        copy = entry.train.find() if entry.train else None
        records.append(
            {
                "name": entry.name,
                "source": entry.source,
                "task": entry.task,
                "n": entry.n,
                "d": entry.d,
                "n_test": entry.n_test,
                "size": entry.size or (copy.stat().st_size if copy else None),
                "cached": entry.train is None or copy is not None,
                "address": entry.train.address if entry.train else None,
                "credit": entry.credit,
            }
        )
    return records
