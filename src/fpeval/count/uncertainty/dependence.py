"""How much less images are worth when they depend on their neighbours, as frames do.

Each source is cut into blocks of consecutive images. The design effect is how much more a count
varies between the blocks of a source than independent images would let it (Korn and Graubard).
What it gives holds for more images from these same sources.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fpeval.core.sequences import Layout
from fpeval.core.tables import Array, Floats, Ints, opens_run
from fpeval.count.uncertainty import neighbours
from fpeval.count.uncertainty.neighbours import centred, strata

# Below this design effect, images count as independent.
LEAST_EFFECT = 1.25
# A bound at x events is for a rate above x, so the effect is measured further down the ranking.
LOOK_AHEAD, FEWEST_EVENTS = 3, 16
MOST_BLOCKS, FEWEST_BLOCKS = 48, 4
# Blocks are long enough once one's residual says no more than this of the next's.
MOST_CORRELATION = 0.1
STRETCHES = 7


class Failures(NamedTuple):
    """The image of each failure, surest first, and a score that is equal where they are tied."""

    image: Ints
    score: Floats

    def ends(self, most: int) -> Ints:
        """The counts, up to about `most`, that some conf gives."""
        score = self.score[: most + 1]
        return np.append(np.flatnonzero(score[1:] != score[:-1]) + 1, len(self.score))


class Blocks(NamedTuple):
    """Each image's block, and each block's stratum."""

    of_image: Ints
    stratum: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    """Up to `levels[i]` failures, the images are worth 1 / `effects[i]` of their number."""

    same_sources: bool = False
    levels: Ints | None = None
    effects: Floats | None = None

    def effect(self, failures: Array) -> Floats:
        if self.levels is None or self.effects is None:
            return np.ones(np.shape(failures))
        level = self.levels.searchsorted(LOOK_AHEAD * failures)
        return self.effects[np.minimum(level, len(self.levels) - 1)]


INDEPENDENT = Dependence()


class Setting(NamedTuple):
    """`group` holds the copies of one photo together, which the bounds allow for already."""

    layout: Layout
    group: Ints
    trials: Array
    declared: bool
    # Images that are known only by a number.
    nameless: bool


def measure(failures: Failures, setting: Setting) -> Dependence:
    badness = _badness(failures, setting.trials)
    if not _neighbours_agree(badness, setting):
        own, values = _in_order(badness, setting)
        sources = strata(setting.layout.source)
        named = len(np.unique(sources[setting.layout.in_clip & (sources > 0)])) > 1
        return Dependence(named or neighbours.groups_differ(centred(values, own.kind), own.source))
    scales, levels = list(_scales(badness, setting)), _levels(failures)
    counts = (np.bincount(failures.image[:level], minlength=len(badness)) for level in levels)
    effects = [_largest_effect(failed, setting, scales) for failed in counts]
    return Dependence(True, levels, np.maximum.accumulate(effects))


def effect_on_difference(more_failures: Array, setting: Setting) -> float:
    """Two models share much of what makes a stretch hard, so measure their difference itself."""
    values = more_failures / np.maximum(setting.trials, 1)
    if not _neighbours_agree(values, setting):
        return 1.0
    return _largest_effect(more_failures, setting, list(_scales(values, setting)))


def _in_order(values: Array, setting: Setting) -> tuple[Layout, Floats]:
    """One image of each group that has trials, by name."""
    order = np.argsort(setting.layout.place)
    order = order[opens_run(setting.group[order]) & (setting.trials[order] > 0)]
    return setting.layout.take(order), values[order]


def _neighbours_agree(values: Array, setting: Setting) -> bool:
    if setting.declared:
        return True
    own, values = _in_order(values, setting)
    residuals = centred(values, strata(own.source), own.kind)
    named_as_frames = 2 * own.in_clip.sum() > len(values)
    if not (named_as_frames or neighbours.neighbours_agree(residuals, neighbours.RISK_IN_FRAMES)):
        return False
    if setting.nameless and neighbours.is_sorted(values, own.kind):
        return False
    every = _in_order(setting.group, setting._replace(trials=np.ones(len(setting.group))))[0]
    return neighbours.neighbours_agree(
        residuals, neighbours.RISK
    ) or neighbours.labels_move_like_frames(every)


def _largest_effect(failed: Array, setting: Setting, scales: list[Blocks]) -> float:
    layout, group, trials, declared, _ = setting
    effects = [_effect(failed, trials, group, blocks) for blocks in scales]
    effects += [_shared_effect(failed, trials, group, layout)] if declared else []
    return max(effects) if max(effects) >= LEAST_EFFECT else 1.0


def _badness(failures: Failures, trials: Array) -> Floats:
    """From 0 to 1 for each image: how surely it fails."""
    ends = failures.ends(2 * int(trials.sum()))
    ends = ends[: max(ends.searchsorted(2 * trials.sum(), "right"), 1)]
    image, starts = failures.image[: ends[-1]], np.append(0, ends[:-1])
    weights = (1 - starts / max(ends[-1], 1)).repeat(ends - starts)
    total = np.bincount(image, weights, len(trials))
    badness: Floats = np.minimum(total / np.maximum(trials, 1), 1)
    return badness


def _levels(failures: Failures) -> Ints:
    ends = failures.ends(len(failures.image))
    doubling = FEWEST_EVENTS * 2 ** np.arange(len(failures.image).bit_length() + 1)
    return np.unique(ends[ends.searchsorted(doubling).clip(max=len(ends) - 1)])


def _scales(badness: Array, setting: Setting) -> Iterator[Blocks]:
    """Ever longer blocks, until they no longer resemble their neighbours."""
    layout, declared, tried = setting.layout, setting.declared, setting.trials > 0
    length = max(len(badness) // MOST_BLOCKS, 2)
    if declared:
        pair = np.unique(
            layout.source * (layout.series.max() + 1) + layout.series, return_inverse=True
        )[1]
        # A source's series are its days, or its clips.
        if 2 * len(np.unique(layout.source)) <= pair.max() + 1 <= len(pair) // max(length // 2, 2):
            yield _blocks(pair, layout.source)
    settled = False
    while True:
        yield (blocks := _cut(layout, length))
        sizes = np.bincount(blocks.of_image, tried)
        means = np.bincount(blocks.of_image, badness * tried)[sizes > 0] / sizes[sizes > 0]
        stratum = blocks.stratum[sizes > 0]
        residuals, length = centred(means, stratum), 2 * length
        # Centring alone makes neighbours disagree, the more so the fewer blocks a stratum has.
        correlation = float(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-12))
        correlation += len(np.unique(stratum)) / max(len(means), 1)
        if len(badness) < FEWEST_BLOCKS * length or settled:
            return
        # The correlation is noisy, so one longer scale is tried after it has gone.
        settled = correlation <= MOST_CORRELATION
        if settled and declared:
            return


def _cut(layout: Layout, length: int) -> Blocks:
    """A source with room for two blocks is a stratum. Shorter ones stay whole, and share one."""
    (start, within, size), stratum = _in_source(layout), strata(layout.source, 2 * length)
    part = within * (size // length) // size
    block = np.where(stratum > 0, len(size) + start + part, start // length)
    return _blocks(np.unique(block, return_inverse=True)[1], stratum)


def _in_source(layout: Layout) -> tuple[Ints, Ints, Ints]:
    """For each image: where its source starts, its own place in it, and the source's size."""
    sizes = np.bincount(layout.source)
    start = (np.cumsum(sizes) - sizes)[layout.source]
    return start, np.argsort(np.argsort(layout.place)) - start, sizes[layout.source]


def _blocks(of_image: Ints, stratum: Ints) -> Blocks:
    own = np.zeros(of_image.max() + 1, np.int64)
    own[of_image] = stratum
    return Blocks(of_image, own)


def _residuals(failed: Floats, trials: Array, blocks: Blocks) -> tuple[Floats, int]:
    """Each block's failures beyond its stratum's rate, scaled so that their squares add up to the
    variance of the total; and the degrees of freedom.
    """
    x, n = (np.bincount(blocks.of_image, each) for each in (failed, trials))
    used = np.bincount(blocks.stratum, n > 0)[blocks.stratum]
    # A stratum with one block shows no spread of its own.
    stratum = np.where(used > 1, blocks.stratum + 1, 0)
    xs, ns = (np.bincount(stratum, each)[stratum] for each in (x, n))
    alone = ns == n
    rate = np.where(alone, x.sum() / max(n.sum(), 1), xs / np.maximum(ns, 1))
    residuals = (x - rate * n) / np.sqrt(np.where(alone, 1, 1 - n / np.maximum(ns, 1)))
    return residuals, int(np.count_nonzero(n)) - len(np.unique(stratum[n > 0]))


def _relative(variance: float, degrees: int, failed: Floats, trials: Array, group: Ints) -> float:
    """To the variance between independent groups, and widened for being estimated from few."""
    from scipy.special import ndtri, stdtrit

    independent = np.square(
        np.bincount(group, failed - trials * failed.sum() / max(trials.sum(), 1))
    ).sum()
    if independent < 1e-9:
        return 1.0
    return float(variance / independent * (stdtrit(max(degrees, 1), 0.95) / ndtri(0.95)) ** 2)


def _effect(failed: Floats, trials: Array, group: Ints, blocks: Blocks) -> float:
    residuals, degrees = _residuals(failed, trials, blocks)
    return _relative(float(residuals @ residuals), degrees, failed, trials, group)


def _shared_effect(failed: Floats, trials: Array, group: Ints, layout: Layout) -> float:
    """Cameras may share their weather. Then a block is a stretch of time across all of them."""
    from scipy.special import chdtri

    _, within, size = _in_source(layout)
    stretch = within * STRETCHES // size
    cells = _blocks(layout.source * STRETCHES + stretch, layout.source)
    residuals = _residuals(failed, trials, cells)[0]
    across = np.square(np.bincount(np.arange(len(residuals)) % STRETCHES, residuals)).sum()
    if across * (STRETCHES - 1) <= residuals @ residuals * chdtri(STRETCHES - 1, 0.1):
        return 1.0
    return _relative(across, STRETCHES - 1, failed, trials, group)
