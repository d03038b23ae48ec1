"""What results that are already in memory still ask of their folders."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stochopt_bench.errors import InputError, unknown
from stochopt_bench.store import weight_files
from stochopt_bench.store.folder import MANIFEST, Store

if TYPE_CHECKING:  # it imports pandas, which a worker process does without
    from stochopt_bench.experiment import Experiment


def check_report_belongs(folder: Path, experiment: "Experiment") -> None:
    """Refuse to draw a report into a folder that holds other results."""
    if not (folder / MANIFEST).is_file():
        return
    try:
        manifest = Store(folder).read_manifest()
    except InputError:  # another program's file of that name
        return
    keys = {run.key for method in manifest.methods for run in method.runs}
    if manifest.suite_hash != experiment.suite_hash or not keys.issuperset(experiment.runs["key"]):
        raise InputError(
            f"{folder} now holds the results of another run ({manifest.name}), so this report "
            'does not belong there. Give it a folder of its own, as in report(out="elsewhere").'
        )


def stored_weights(experiment: "Experiment", problem: str, optimizer: str, seed: int) -> np.ndarray:
    """The last iterate of a final run."""
    runs = experiment.runs
    places = np.flatnonzero(runs["phase"] == "final")
    for column, wanted in (("problem", problem), ("optimizer", optimizer)):
        names = runs[column].array[places]
        places = places[names == wanted]
        if not len(places):
            raise unknown(column, wanted, set(names))
    seeds = runs["seed"].to_numpy()[places]
    if seed not in seeds:
        raise InputError(f"{optimizer} on {problem} has the seeds 0 to {seeds.max()}.")
    run = runs.iloc[places[seeds == seed][0]]
    if run["status"] != "ok":
        raise InputError(f"That run of {optimizer} has no weights: its status is {run['status']}.")
    for folder in experiment.folders:
        if (path := weight_files.path_of(folder, run["key"])).is_file():
            return weight_files.read(path)
    raise InputError("No weights were stored. Run the suite with keep_weights = true.")
