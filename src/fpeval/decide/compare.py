"""Paired differences between runs, with intervals, verdicts and a gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fpeval.core.forks import fork_map
from fpeval.core.tables import Array, Bools, Floats, Ints
from fpeval.count.bounds import too_few_groups, unit_sizes
from fpeval.count.resample import Resampled, batches, denominators, draw_weights, unweighted
from fpeval.count.summaries import mean_of_defined
from fpeval.count.tally import Tally, ratio

METRICS = ("recall", "fppi", "fpr", "ap", "lamr")
# Multiplying a difference by these makes "worse" positive.
HARM = np.array([-1, 1, 1, -1, 1])
_DENOMINATORS = ("recall", "fppi", "fpr", "recall", "recall")


@dataclass(frozen=True)
class Rule:
    """Where each run is read: at `conf`, at `limits`, or at the baseline's `matched` at `conf`."""

    conf: float
    same_conf: bool
    limits: dict[str, float]
    matched: str
    floors: Sequence[float]
    # Runs whose files end well before the others'; no budget may go beyond what they hold.
    censored: Sequence[int]


@dataclass(frozen=True)
class Differences:
    """Arrays are (target, run, metric), where the last target is overall and run 0 the baseline."""

    kept: Ints
    values: Floats
    delta: Floats
    low: Floats
    high: Floats
    usable: Bools
    # The harm in standard errors, and what chance alone makes of it in each resample.
    harm: Floats
    chance: Floats

    def verdict(self, target: int, run: int, metric: int) -> str:
        place = target, run, metric
        ends = HARM[metric] * np.array([self.low[place], self.high[place]])
        if self.usable[place] and (ends > 0).all():
            return "worse"
        return "better" if self.usable[place] and (ends < 0).all() else "unclear"

    def significant_harm(self, metrics: Sequence[str]) -> Bools:
        """Where a run is worse, at a risk of 5% over all: half for overall, half for the classes.

        Each half compares with the largest harm that chance gives anywhere in it, which keeps its
        power as classes are added.
        """
        tested = np.zeros(self.harm.shape, bool)
        tested[:, 1:, [METRICS.index(metric) for metric in metrics]] = True
        tested &= self.usable
        worse: Bools = tested & (np.minimum(HARM * self.low, HARM * self.high) > 0)
        for family in (slice(None, -1), slice(-1, None)):
            largest = np.nan_to_num(self.chance[family][tested[family]]).max(axis=0, initial=0)
            worse[family] &= self.harm[family] > np.quantile(largest, 0.975)
        return worse


def differences(
    targets: Sequence[Sequence[Tally]], rule: Rule, resamples: int, seed: int
) -> Differences:
    """`targets` holds each class's tallies, one per run, and then the overall ones."""
    from scipy.special import stdtrit

    units = len(targets[0][0].groups.sizes)
    kept, values = _measure_all(targets, rule, unweighted(units))

    def resample(batch: range) -> Floats:
        return _measure_all(targets, rule, draw_weights(units, batch, seed))[1]

    drawn = np.concatenate(fork_map(resample, batches(units, resamples), "Resampling", 1), axis=-1)
    values = values[..., 0]
    delta, deltas = values - values[:, :1], drawn - drawn[:, :1]

    step, degrees, usable = np.zeros((3, len(targets), 1, len(METRICS)))
    for t, (baseline, *_) in enumerate(targets):
        for m, metric in enumerate(_DENOMINATORS):
            sizes = unit_sizes(baseline, metric)
            step[t, 0, m] = ratio(np.square(sizes).sum(), sizes.sum() ** 2)
            degrees[t, 0, m] = max(int(np.count_nonzero(sizes)) - 1, 1)
            usable[t, 0, m] = not too_few_groups(baseline, metric)
    # Resampling shows no spread where nothing differed by luck, so add one unit's worth of it.
    centred = deltas - mean_of_defined(np.moveaxis(deltas, -1, 0))[..., None]
    error = np.sqrt(mean_of_defined(np.moveaxis(centred**2, -1, 0)) + step**2)
    identical = (np.nan_to_num(deltas) == 0).all(axis=-1) & (delta == 0)
    reach = np.where(identical, 0, stdtrit(degrees, 0.975) * error)
    tails = np.quantile(
        np.where(np.isnan(deltas), delta[..., None], deltas), [0.025, 0.975], axis=-1
    )
    most = np.array([np.inf if metric == "fppi" else 1 for metric in METRICS])
    return Differences(
        kept=kept[..., 0],
        values=values,
        delta=delta,
        low=np.maximum(np.minimum(delta - reach, tails[0]), -most),
        high=np.minimum(np.maximum(delta + reach, tails[1]), most),
        usable=(usable > 0) & ~np.isnan(delta),
        harm=ratio(HARM * delta, error),
        chance=ratio(HARM[:, None] * centred, error[..., None]),
    )


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value for paired yes-or-no outcomes."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(only_first, only_second), only_first + only_second, 0.5)))


def _measure_all(
    targets: Sequence[Sequence[Tally]], rule: Rule, weights: Floats
) -> tuple[Ints, Floats]:
    results = [_measure(tallies, rule, weights, with_ap=True) for tallies in targets[:-1]]
    # A lone class is its own overall.
    results.append(
        _measure(targets[-1], rule, weights, with_ap=False) if results[1:] else results[0]
    )
    kept, values = (np.array(part) for part in zip(*results, strict=True))
    values[-1, :, METRICS.index("ap")] = mean_of_defined(values[:-1, :, METRICS.index("ap")])
    return kept, values


def _measure(
    tallies: Sequence[Tally], rule: Rule, weights: Floats, *, with_ap: bool
) -> tuple[list[Ints], list[list[Array]]]:
    totals = denominators(tallies[0], weights)
    runs = [Resampled(tally, weights, totals) for tally in tallies]
    resamples = weights.shape[1]

    def at(run: Resampled, conf: float) -> Ints:
        return run.tally.kept(conf).repeat(resamples)

    kept = [at(run, rule.conf) for run in runs]
    unreadable = False
    if not rule.same_conf:
        allowed = {metric: v * totals[metric] for metric, v in rule.limits.items()}
        allowed = allowed or {rule.matched: runs[0].events[rule.matched].total(kept[0])}
        kept = [at(run, floor) for run, floor in zip(runs, rule.floors, strict=True)]
        for metric, most in allowed.items():
            for short in rule.censored:
                if len((events := runs[short].events[metric]).ranks):
                    most = np.minimum(most, events.total(at(runs[short], rule.floors[short])))
            within = [run.events[metric].most_within(most) for run in runs]
            kept = [np.minimum(a, b) for a, b in zip(kept, within, strict=True)]
        unreadable = list(allowed) == ["fpr"] and not tallies[0].negatives
    nothing = np.full(resamples, np.nan)
    return kept, [
        [
            *(nothing if unreadable else run.rate(metric, own) for metric in METRICS[:3]),
            run.ap() if with_ap else nothing,
            run.lamr(),
        ]
        for run, own in zip(runs, kept, strict=True)
    ]
