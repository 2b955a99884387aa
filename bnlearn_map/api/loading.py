"""Reading a saved model or another program's network."""

from bnlearn_map.api.network import Network
from bnlearn_map.api.posterior import Posterior
from bnlearn_map.formats.files import FilePath, to_path
from bnlearn_map.formats.network_files import READER_NAMES, read_network
from bnlearn_map.formats.saved import read_saved


def load(path: FilePath) -> Posterior | Network:
    """What was saved as .json, or the network in a .bif, .xmlbif or .net file.

    Nothing in the file is run as code.
    """
    if to_path(path).suffix.lower() in READER_NAMES:
        return Network(read_network(path))
    model, kind = read_saved(path)
    return Posterior(model) if kind == "posterior" else Network(model)
