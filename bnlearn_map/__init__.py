"""Learn belief networks from a table, and predict from the posterior over their structures."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from bnlearn_map.api.learning import fit as fit
    from bnlearn_map.api.learning import learn as learn
    from bnlearn_map.api.loading import load as load
    from bnlearn_map.api.network import Network as Network
    from bnlearn_map.api.posterior import Posterior as Posterior
    from bnlearn_map.api.study import Study as Study
    from bnlearn_map.api.study import compare_priors as compare_priors
    from bnlearn_map.core.errors import InputError as InputError
    from bnlearn_map.core.hypotheses import Hypotheses as Hypotheses
    from bnlearn_map.data.schema import UnseenWarning as UnseenWarning
    from bnlearn_map.graphs.distance import compare as compare
    from bnlearn_map.graphs.knowledge import Knowledge as Knowledge
    from bnlearn_map.predictor.mixture import SamplingWarning as SamplingWarning

# Names load on first use, so that `--help` does not wait for pandas and numba.
_MODULE_BY_NAME = {
    "Hypotheses": "core.hypotheses",
    "InputError": "core.errors",
    "Knowledge": "graphs.knowledge",
    "Network": "api.network",
    "Posterior": "api.posterior",
    "SamplingWarning": "predictor.mixture",
    "Study": "api.study",
    "UnseenWarning": "data.schema",
    "compare": "graphs.distance",
    "compare_priors": "api.study",
    "fit": "api.learning",
    "learn": "api.learning",
    "load": "api.loading",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
