"""Measure bnlearn_map beside its peers, and print markdown tables.

Run `python scripts/benchmark.py --help` for the cases. Peak memory is measured on Linux only.
"""

import warnings
from pathlib import Path
from typing import Annotated, Literal

import cyclopts
from benchmarks import (
    effects,
    numeric,
    posterior,
    prediction,
    real_tables,
    same_job,
    scaling,
    search,
    series,
    study,
    supervised,
)
from benchmarks.harness import Bench, Report, warm_kernels
from benchmarks.peers import PEERS, Peers

CASES = {
    case.__name__.removeprefix("benchmark_").replace("_", "-"): case
    for topic in (
        search,
        numeric,
        posterior,
        prediction,
        supervised,
        real_tables,
        study,
        same_job,
        scaling,
        series,
        effects,
    )
    for case in topic.CASES
}


def main(
    *cases: Literal[*CASES],
    data: Path | None = None,
    only: str = "",
    seed: int = 0,
    peers: bool = True,
    skip: tuple[Literal[*PEERS], ...] = (),
    rscript: str = "Rscript",
    plot: Path | None = None,
    smoke: Annotated[bool, cyclopts.Parameter(negative="")] = False,
) -> None:
    """Measure bnlearn_map beside its peers.

    Args:
        cases: What to measure; everything by default.
        data: The directory that holds tables/, density/ and posterior/.
        only: The rows to run, separated by commas: alarm,child or alarm-20000.
        seed: Fixes the samples, the splits and the learner.
        peers: Run the peers that are installed.
        skip: A peer to leave out.
        rscript: The Rscript of an R that has bnlearn.
        plot: Where the calibration case draws its picture.
        smoke: Shrink every input, to check that the cases run. The figures mean nothing.
    """
    present = Peers(rscript, skip if peers else PEERS)
    print(f"Seed {seed}. Peers skipped: {', '.join(present.skipped) or 'none'}.")
    bench = Bench(data, set(filter(None, only.split(","))), seed, present, plot, smoke)
    warnings.simplefilter("ignore")  # of unseen values and the like, which would break the tables
    warm_kernels()
    for name in cases or CASES:
        print(f"\n## {name}\n\n{CASES[name].__doc__}", flush=True)
        try:
            CASES[name](bench, Report())
        except FileNotFoundError as error:
            print(f"\nSkipped: {error}")


if __name__ == "__main__":
    cyclopts.run(main)
