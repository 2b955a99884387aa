"""What the user is told about how far to trust a result."""

import math

from bnlearn_map.model import Diagnostics
from bnlearn_map.search.result import ChainSummary, DagPosterior

_MAX_DISAGREEMENT = 0.2


def build_diagnostics(
    method: str, proven: bool, posterior: DagPosterior | None, top_mass: float, timed_out: bool
) -> Diagnostics:
    chains = ChainSummary() if posterior is None else posterior.chains
    warnings = []
    if timed_out:
        warnings.append("The time limit cut the run short; this is the best result found by then.")
    if chains.dropped:
        warnings.append(
            f"{chains.dropped} of {chains.started} chains never reached the scores of the best one "
            "and were left out. Raise effort (--effort 4) to be surer of the rest."
        )
    if chains.disagreement > _MAX_DISAGREEMENT:
        warnings.append(
            f"Independent chains differ by up to {chains.disagreement:.0%} on an edge, so read "
            "single supports with care. Raise effort (--effort 4) to sample for longer."
        )
    exact = posterior is not None and posterior.log_total is not None
    return Diagnostics(
        search=method,
        proven=proven,
        posterior="none" if posterior is None else "exact" if exact else "sampled",
        top_mass=top_mass,
        chains=chains.started,
        chains_restarted=chains.restarted,
        disagreement=chains.disagreement if chains.started else math.nan,
        timed_out=timed_out,
        warnings=warnings,
    )
