"""The other tools. Each is optional, and only its own work is timed."""

import shutil
import subprocess
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.clock import measure_time

PEERS = ("pybnesian", "pyagrum", "flopsearch", "r")

Edges = list[tuple[str, str]]


class SearchResult(NamedTuple):
    seconds: float
    edges: Edges


NOT_RUN = SearchResult(np.nan, [])


class Peers:
    """A peer that is skipped gives NaN for every figure."""

    def __init__(self, rscript: str, skip: Collection[str]) -> None:
        self._rscript = rscript
        self.skipped = [peer for peer in PEERS if peer in skip or not self._is_installed(peer)]

    def _is_installed(self, peer: str) -> bool:
        if peer != "r":
            return find_spec(peer) is not None
        return bool(shutil.which(self._rscript)) and not subprocess.call(
            [self._rscript, "-e", "library(bnlearn)"], stderr=subprocess.DEVNULL
        )

    def run_pybnesian_search(self, frame: pd.DataFrame) -> SearchResult:
        if "pybnesian" in self.skipped:
            return NOT_RUN
        import pybnesian

        kind = pybnesian.GaussianNetworkType()
        if frame.select_dtypes("number").empty:
            frame, kind = _convert_for_pybnesian(frame), pybnesian.DiscreteBNType()
        return SearchResult(
            *measure_time(lambda: pybnesian.hc(frame, kind, score="bic", operators=["arcs"]).arcs())
        )

    def time_pybnesian_jobs(self, frame: pd.DataFrame, edges: Edges) -> dict[str, float]:
        if "pybnesian" in self.skipped:
            return {}
        import pybnesian

        def fit_network() -> pybnesian.DiscreteBN:
            network = pybnesian.DiscreteBN(list(frame), edges)
            network.fit(frame)
            return network

        frame = _convert_for_pybnesian(frame)
        seconds, network = measure_time(fit_network)
        return {
            "fit": seconds,
            "log likelihood": measure_time(lambda: network.logl(frame))[0],
            "sample": measure_time(lambda: network.sample(len(frame), seed=0).to_pandas())[0],
        }

    def time_pyagrum_files(self, bif: Path) -> dict[str, float]:
        """Its own formats are BIF and the like, so those stand for saving and loading."""
        if "pyagrum" in self.skipped:
            return {}
        import pyagrum

        loading, network = measure_time(lambda: pyagrum.loadBN(str(bif)))
        saving, _ = measure_time(lambda: pyagrum.saveBN(network, str(bif)))
        return {"write BIF": saving, "save": saving, "load": loading}

    def run_pyagrum_search(self, frame: pd.DataFrame) -> SearchResult:
        if "pyagrum" in self.skipped:
            return NOT_RUN
        import pyagrum

        labelled = rename_states(frame)

        def run_search() -> Edges:
            learner = pyagrum.BNLearner(labelled)
            learner.useGreedyHillClimbing().useScoreBIC().useNoPrior()
            return [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]

        return SearchResult(*measure_time(run_search))

    def run_pyagrum_prediction(
        self, bif: Path, rows: pd.DataFrame, target: str
    ) -> tuple[float, np.ndarray]:
        """Seconds, and the target's probabilities for each row, by LazyPropagation."""
        if "pyagrum" in self.skipped:
            return np.nan, np.array(np.nan)
        import pyagrum

        network = pyagrum.loadBN(str(bif))
        engine = pyagrum.LazyPropagation(network)
        engine.addTarget(target)
        evidence = [row.dropna().to_dict() for _, row in rows.drop(columns=target).iterrows()]

        def query_target(known: dict[str, str]) -> list[float]:
            engine.setEvidence(known)
            return engine.posterior(target).tolist()

        return measure_time(lambda: np.array([query_target(known) for known in evidence]))

    def run_r(self, job: str, *frames: pd.DataFrame, numbers: Sequence[float] = ()) -> np.ndarray:
        """The seconds of a job in peers.R, followed by its result."""
        if "r" in self.skipped:
            return np.full(3, np.nan)
        with TemporaryDirectory() as name:
            directory = Path(name)
            states = [len(getattr(dtype, "categories", ())) for dtype in frames[0].dtypes]
            np.savetxt(directory / "states.txt", states, fmt="%d")
            for number, frame in enumerate(frames):
                codes = frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
                codes.to_csv(directory / f"{number}.csv", header=False, index=False)
            script = Path(__file__).with_suffix(".R")
            subprocess.run([self._rscript, script, job, directory, *map(str, numbers)], check=True)
            return np.loadtxt(directory / "result.txt", ndmin=1)

    def run_r_search(self, job: str, *frames: pd.DataFrame) -> SearchResult:
        if "r" in self.skipped:
            return NOT_RUN
        seconds, *ends = self.run_r(job, *frames)
        names = [frames[0].columns[int(end)] for end in ends]
        return SearchResult(seconds, list(zip(names[::2], names[1::2], strict=True)))


def _convert_for_pybnesian(frame: pd.DataFrame) -> pd.DataFrame:
    """It cannot read the large strings that pandas 3 gives to Arrow."""
    return frame.apply(lambda c: c.cat.rename_categories(c.cat.categories.astype(object)))


def rename_states(frame: pd.DataFrame) -> pd.DataFrame:
    """States renamed s0, s1, ..., which every tool and file format reads alike."""
    return frame.apply(
        lambda c: c.cat.rename_categories([f"s{code}" for code in range(len(c.cat.categories))])
    )
