"""Cutting numbers into bins: at their quantiles, or at given cut points."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Codes, Floats, Ints, compute_offsets
from bnlearn_map.data.values import are_integers, format_number

_SLICES = 40
_MAX_COMPARED_CUTS = 16
"""Up to this count, a comparison for each cut is faster than a binary search, which mispredicts."""


class Bins(NamedTuple):
    """Bin i holds the numbers from cuts[i - 1] up to, but without, cuts[i]."""

    cuts: tuple[float, ...]
    low: tuple[float, ...]
    typical: tuple[float, ...]
    high: tuple[float, ...]
    """The least, median and greatest training value of each bin."""
    is_integer: bool

    def find_bin(self, number: float) -> int:
        return bisect_right(self.cuts, number)

    def find_bins(self, numbers: Floats) -> Codes:
        """NaN falls in the last bin."""
        if len(self.cuts) > _MAX_COMPARED_CUTS:
            return np.searchsorted(self.cuts, numbers, side="right").astype(np.int16)
        codes = np.full(numbers.shape, len(self.cuts), np.int8)
        for cut in self.cuts:
            codes -= (numbers < cut).view(np.int8)
        return codes.astype(np.int16)

    def decode_bins(self, codes: Ints, rng: np.random.Generator | None) -> Floats:
        if rng is None:
            return np.take(self.typical, codes)
        low, high = np.take(self.low, codes), np.take(self.high, codes)
        fraction = rng.random(len(codes))
        drawn = low * (1 - fraction) + (high + self.is_integer) * fraction
        inside: Floats = np.clip(np.floor(drawn) if self.is_integer else drawn, low, high)
        return inside


class Slices(NamedTuple):
    """Narrow quantile slices of a column, between which its cuts may move."""

    low: Floats
    high: Floats
    """The least and greatest value of each."""
    is_default: Bools
    """Whether a default bin starts there."""

    def get_cut_before(self, index: int) -> float:
        return _choose_cut(float(self.high[index - 1]), float(self.low[index]), False, False)


def make_slices(values: Floats, counts: Ints, bins: Bins) -> Slices | None:
    """None if a point mass has its own bin, whose cuts must not move."""
    if _find_point_masses(counts, get_default_bin_count(int(counts.sum()))):
        return None
    default_starts = [0, *np.searchsorted(values, bins.cuts)]
    slice_starts = _find_bin_starts(compute_offsets(counts), _SLICES, narrow_tails=False)
    starts = np.union1d(default_starts, slice_starts)
    return Slices(
        values[starts], values[np.append(starts[1:], 0) - 1], np.isin(starts, default_starts)
    )


def get_default_bin_count(rows: int) -> int:
    """For a column with `rows` numbers: more rows can fill the tables of more bins."""
    return min(max(round(math.cbrt(rows) / 3), 3 if rows < 100 else 4), 8)


def make_bins(
    values: Floats, counts: Ints, rule: int | Sequence[float] | None
) -> tuple[Bins, list[str]]:
    """The bins and their labels, for sorted, distinct, finite `values`.

    `rule` is a number of bins or the cut points.
    """
    ties: dict[int, float] = {}
    offsets = compute_offsets(counts)
    if isinstance(rule, Sequence):
        cuts = list(rule)
    else:
        n_bins = rule or get_default_bin_count(int(offsets[-1]))
        masses = _find_point_masses(counts, n_bins)
        cuts, ties = _compute_quantile_cuts(values, offsets, masses, n_bins, rule is None)
    is_integer = are_integers(values)
    edges = [-math.inf, *cuts, math.inf]
    starts = values.searchsorted(edges).tolist()
    summaries = [
        _summarize_bin(values[start:stop], offsets[start : stop + 1])
        or (_choose_interior_value(*span, is_integer),) * 3
        for (start, stop), span in zip(pairwise(starts), pairwise(edges), strict=True)
    ]
    low, typical, high = zip(*summaries, strict=True)
    is_integer = is_integer and all(number.is_integer() for number in typical)
    labels = [_format_bin_label(index, edges, ties) for index in range(len(cuts) + 1)]
    return Bins(tuple(cuts), low, typical, high, is_integer), labels


def _compute_quantile_cuts(
    values: Floats, offsets: Ints, ties: list[int], n_bins: int, narrow_tails: bool
) -> tuple[list[float], dict[int, float]]:
    """The cut points, and the value of each bin that holds only a point mass.

    `offsets` counts the rows before each value, and then all. `ties` index the point masses.
    """
    segments = _find_segments(ties, len(values))
    starts = {*ties}
    bin_counts = _allocate_bins(
        [int(offsets[b] - offsets[a]) for a, b in segments], n_bins - len(ties)
    )
    for (start, stop), bin_count in zip(segments, bin_counts, strict=True):
        indices = _find_bin_starts(offsets[start : stop + 1], bin_count, narrow_tails)
        starts.update(start + index for index in indices)
    ordered = sorted(starts)
    cuts = [
        _choose_cut(
            float(values[start - 1]), float(values[start]), start - 1 in ties, start in ties
        )
        for start in ordered[1:]
    ]
    return cuts, {ordered.index(tie): float(values[tie]) for tie in ties}


def _find_point_masses(counts: Ints, n_bins: int) -> list[int]:
    """The values that fill a bin alone, or that hold a tenth of the rows and 3 times any other."""
    total = int(counts.sum())
    min_count = -(-total // max(n_bins, 10))
    if counts.max() < min_count:
        return []
    common = np.flatnonzero(counts >= min_count)
    ties = [
        int(index)
        for index in common[np.argsort(-counts[common], kind="stable")]
        if counts[index] * n_bins >= total or counts[index] > 3 * np.delete(counts, index).max()
    ]
    while len(ties) + len(_find_segments(ties, len(counts))) > n_bins:
        ties.pop()
    return ties


def _find_segments(ties: list[int], length: int) -> list[tuple[int, int]]:
    """The (start, stop) of each run of values between the ties."""
    return [(a + 1, b) for a, b in pairwise([-1, *sorted(ties), length]) if b > a + 1]


def _allocate_bins(masses: list[int], n_bins: int) -> list[int]:
    """One bin for each segment, and each further one to the segment with the fullest bins."""
    bin_counts = [1] * len(masses)
    for _ in range(n_bins - len(masses) if masses else 0):
        bin_counts[max(range(len(masses)), key=lambda i: masses[i] / bin_counts[i])] += 1
    return bin_counts


def _find_bin_starts(offsets: Ints, n_bins: int, narrow_tails: bool) -> list[int]:
    """Where each bin starts: a value goes to the bin that holds the middle of its rows.

    Extreme values tend to behave differently, so with `narrow_tails` the outer bins hold fewer
    rows: cut k is at the quantile sin²(πk / 2n) and not at k / n.
    """
    quantiles, first = _compute_cut_levels(n_bins, narrow_tails), offsets[0]
    total = offsets[-1] - first
    # Integer keys, since a float would convert all of `offsets`.
    indices = offsets[1:].searchsorted(first + np.ceil(quantiles * total).astype(np.int64))
    middles = (offsets[indices] + offsets[indices + 1] - 2 * first) / (2 * total)
    return sorted({0, *(indices + (middles < quantiles)).tolist()} - {len(offsets) - 1})


@lru_cache
def _compute_cut_levels(n_bins: int, narrow_tails: bool) -> Floats:
    steps = np.arange(1, n_bins) / n_bins
    return (np.sin(steps * np.pi / 2) ** 2).round(12) if narrow_tails else steps


def _choose_cut(below: float, above: float, tie_below: bool, tie_above: bool) -> float:
    """A cut between two neighbouring values: close around a tie, else with the fewest digits."""
    if tie_below != tie_above:
        fraction = 0.001 if tie_below else 0.999
        cut = below * (1 - fraction) + above * fraction
        return cut if below < cut <= above else above
    middle = below / 2 + above / 2
    rounded = (float(f"{x:.{digits}e}") for digits in range(16) for x in (above, middle))
    return next((cut for cut in chain([0.0], rounded) if below < cut <= above), above)


def _summarize_bin(values: Floats, offsets: Ints) -> tuple[float, ...]:
    if not len(values):
        return ()
    median = offsets[1:].searchsorted((offsets[0] + offsets[-1] + 1) // 2)
    return float(values[0]), float(values[median]), float(values[-1])


def _choose_interior_value(start: float, stop: float, is_integer: bool) -> float:
    """A number in a bin that no training value fell in."""
    if start == -math.inf:
        return min(float(math.ceil(stop) - 1), math.nextafter(stop, start))
    return float(math.ceil(start)) if is_integer and math.ceil(start) < stop else start


def _format_bin_label(index: int, edges: list[float], ties: dict[int, float]) -> str:
    if index in ties:
        return format_number(ties[index])
    start, stop = ties.get(index - 1, edges[index]), ties.get(index + 1, edges[index + 1])
    after_tie = index - 1 in ties
    if start == -math.inf:
        return "any" if stop == math.inf else f"<{format_number(stop)}"
    if stop == math.inf:
        return f"{'>' if after_tie else '>='}{format_number(start)}"
    return f"{'(' if after_tie else '['}{format_number(start)}, {format_number(stop)})"
