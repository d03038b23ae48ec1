"""Ranks the tuned methods on each problem by the tuning seeds alone."""

from collections.abc import Sequence

from stochopt_bench.runner.tuner import MethodTuner


def tuning_ranks(tuners: Sequence[MethodTuner]) -> dict[MethodTuner, int]:
    """From 1 on each problem. A method has none until its search is over."""
    ranks: dict[MethodTuner, int] = {}
    for prepared in dict.fromkeys(tuner.prepared for tuner in tuners):
        ranks |= _among([each for each in tuners if each.prepared is prepared])
    return ranks


def mark_leaders(tuners: Sequence[MethodTuner]) -> None:
    """Tell each tuner whether it ranks first."""
    ranks = tuning_ranks(tuners)
    for tuner in tuners:
        tuner.leads = ranks.get(tuner) == 1


def _among(rivals: list[MethodTuner]) -> dict[MethodTuner, int]:
    tuned = [each for each in rivals if each.score]
    levelled = rivals[0].scoring.levelled([each.score for each in tuned if each.score])
    scores = dict(zip(tuned, levelled, strict=True))
    applicable = (each.search for each in rivals if not each.method.reason)
    thresholds = [setup.stops for search in applicable for setup in search.grid]
    if any(each != thresholds[0] for each in thresholds):  # an easier one is no merit
        scores = {each: score._replace(cost_to_stop=0) for each, score in scores.items()}
    order = sorted(scores, key=lambda each: (scores[each], each.method.label))
    return {each: rank for rank, each in enumerate(order, 1)}
