"""Races stochopt-bench against scikit-learn, tick, cyanure and JAX on one core, in float64.

To limit both our kernels and JAX's to AVX2, set NUMBA_CPU_NAME=haswell, NUMBA_CPU_FEATURES to
nothing, and XLA_FLAGS=--xla_cpu_max_isa=AVX2.
"""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pandas as pd
from scipy.stats import gmean
from sklearn.utils.extmath import row_norms

from stochopt_bench.runner.provenance import machine

from . import compiled, ours, shapes, with_jax
from .race import Contender, Job, nanoseconds, same_progress

CASES = ["sgd", "sag", "saga", "svrg", "momentum", "adagrad", "adam"]
CASES += [f"{method}:32" for method in with_jax.RULES]
FLOORS = {  # the least ratio that is aimed for in each race
    "grid against compiled libraries": 10,
    "grid against JAX vmap": 2,
    "one run against the fastest peer": 2,
}


def _job(X: Any, y: Any, case: str) -> Job:
    method, _, size = case.partition(":")
    largest = row_norms(X, squared=True).max() / 4
    usual = {"adagrad": 0.05, "adam": 1e-3, "sgd": 0.05 / largest, "momentum": 0.05 / largest}
    return Job(X, y, method, int(size or 1), usual.get(method, 1 / (3 * largest)))


def _fastest(forms: list[Contender]) -> list[Contender]:
    times = nanoseconds(forms, rounds=1, seconds=0.03) if len(forms) > 1 else [0] * len(forms)
    return [forms[times.index(min(times))]] if forms else []


def _race(
    job: Job, folder: Path, rounds: int, seconds: float, grids_only: bool
) -> Iterator[dict[str, Any]]:
    libraries = list(compiled.contenders(job))
    jax_grid = _fastest(list(with_jax.contenders(job, grid=True)))
    jax_single = [] if grids_only else _fastest(list(with_jax.contenders(job, grid=False)))
    single, grid, floor = ours.single(job, folder), ours.grid(job, folder), ours.streaming(job)
    peers = [*libraries, *jax_single, *jax_grid]
    for peer in (each for each in peers if each.equivalent is not None):
        rows = 4 * job.n if peer in libraries else peer.unit * max(1, 4096 // peer.unit)
        gaps = ours.relative_gaps(job, peer, rows, folder)
        if not same_progress(*gaps):
            click.echo(
                f"  other work: {peer.name} reached {gaps[0]:.3g}, ours {gaps[1]:.3g}", err=True
            )
            yield {"race": "other work", "peer": peer.name}
    everyone = [grid, *peers] if grids_only else [single, grid, floor, *peers]
    times = dict(zip(everyone, nanoseconds(everyone, rounds, seconds), strict=True))
    sides = (grid, libraries), (grid, jax_grid), (single, libraries + jax_single)
    for race, (us, rivals) in zip(FLOORS, sides, strict=True):
        if rivals and us in times:
            least = times[floor] if us is single else ours.peak_nanoseconds(job)
            best = min(rivals, key=times.__getitem__)
            yield {
                "race": race,
                "peer": best.name,
                "ours_ns": times[us],
                "peer_ns": times[best],
                "ratio": times[best] / times[us],
                "over_least": times[us] / least,
            }


def _print_tables(frame: pd.DataFrame) -> None:
    click.echo(f"Times faster than the peer, on {machine()}.")
    click.echo("Brackets: our time over that of only reading the rows, or for a grid, of only")
    click.echo("the multiply-adds, or the square roots and divisions, at the processor's peak.")
    for race, rows in frame[frame["race"] != "other work"].groupby("race", sort=False):
        cells = rows["ratio"].map("{:.1f}".format)
        cells += rows["over_least"].map(" ({:.1f})".format).where(rows["ratio"] < FLOORS[race], "")
        table = rows.assign(cell=cells).pivot(index="data", columns="case", values="cell")
        table = table.loc[rows["data"].unique(), rows["case"].unique()]
        ratios = rows["ratio"]
        click.echo(f"\n{race}: geometric mean {gmean(ratios):.1f}, least {ratios.min():.1f}\n")
        click.echo(table.to_markdown(disable_numparse=True))


@click.command(help=__doc__)
@click.option("--shape", "names", multiple=True, type=click.Choice(list(shapes.SHAPES)))
@click.option("--case", "cases", multiple=True, type=click.Choice(CASES), help="METHOD[:BATCH]")
@click.option("--rounds", default=3, help="Interleaved rounds, of which the median counts.")
@click.option("--seconds", default=0.2, help="How long a long run is.")
@click.option("--grids-only", is_flag=True, help="Leave out the race of single runs.")
@click.option("--csv", type=Path, help="Also save the nanoseconds per row and run.")
def main(
    names: list[str],
    cases: list[str],
    rounds: int,
    seconds: float,
    grids_only: bool,
    csv: Path | None,
) -> None:
    warnings.simplefilter("ignore")
    records = []
    for name in names or shapes.SHAPES:
        X, y = shapes.load(name)
        with tempfile.TemporaryDirectory() as folder:
            for case in cases or CASES:
                click.echo(f"{name} {case}", err=True)
                races = _race(_job(X, y, case), Path(folder), rounds, seconds, grids_only)
                records += [{"data": name, "case": case} | race for race in races]
    frame = pd.DataFrame(records)
    if csv:
        frame.to_csv(csv, index=False)
    _print_tables(frame)
    if (frame["race"] == "other work").any():
        raise SystemExit("Some peers did not make the progress that the same work should.")


main()
