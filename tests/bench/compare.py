"""Measures this build and another side by side. A bench_*.py takes part through comparisons()."""

import math
import statistics
from collections import namedtuple

from harness import SPROF

TOLERANCE = 1.05
FEWEST_ROUNDS = 6  # with fewer, not even the whole range has 95% confidence
HEADER = ("| Work | Figure | This build | Baseline | Ratio | 95% interval | At most 5% worse |\n"
          "|---|---|---|---|---|---|---|")

# measure(program) returns {Figure: value}. `bare`, if any, does so without a profiler, and the
# median of each of its figures is subtracted from both builds'.
Comparison = namedtuple("Comparison", "work measure rounds bare", defaults=[None])
Figure = namedtuple("Figure", "name more_is_better", defaults=[False])


def interval_of_median(values):
    """At least 95% confidence, from the sign test, which assumes nothing of the noise."""
    ordered, count = sorted(values), len(values)
    dropped = 0
    while 2 * sum(math.comb(count, below) for below in range(dropped + 2)) <= 0.05 * 2 ** count:
        dropped += 1
    return ordered[dropped], ordered[-1 - dropped]


def verdict(figure, low, high):
    best, worst = (1 / high, 1 / low) if figure.more_is_better else (low, high)
    return "met" if worst <= TOLERANCE else "missed" if best > TOLERANCE else "too noisy to say"


def measure_in_turns(comparison, baseline, rounds):
    """The builds take turns to go first, so that a drift of the machine favours neither."""
    ours, theirs, bare = [], [], []
    for program in SPROF, baseline:
        comparison.measure(program)  # warms the page cache
    for number in range(rounds):
        for program, results in [(SPROF, ours), (baseline, theirs)][::-1 if number % 2 else 1]:
            results.append(comparison.measure(program))
        bare.append(comparison.bare() if comparison.bare else {})
    return ours, theirs, bare


def rows(comparison, baseline, rounds=None):
    """The ratio is the median of those of the rounds."""
    *builds, bare = measure_in_turns(comparison, baseline, rounds or comparison.rounds)
    for figure in builds[0][0]:
        offset = statistics.median(result.get(figure, 0) for result in bare)
        ours, theirs = ([result[figure] - offset for result in results] for results in builds)
        cells = [comparison.work, figure.name,
                 *(f"{statistics.median(values):,.2f}" for values in (ours, theirs))]
        if min(ours + theirs) <= 0:
            yield [*cells, "", "", "too noisy to say"]
            continue
        ratios = [our / their for our, their in zip(ours, theirs)]
        low, high = interval_of_median(ratios)
        yield [*cells, f"{statistics.median(ratios):.3f}", f"{low:.3f} to {high:.3f}",
               verdict(figure, low, high)]
