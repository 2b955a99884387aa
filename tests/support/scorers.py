"""The scorer that `learn` would search with."""

from bnlearn_map.core.progress import Monitor
from bnlearn_map.data.table import encode_table
from bnlearn_map.learner.problem import Problem
from bnlearn_map.options import Options


def create_scorer(table, **keywords):
    """Returns the scorer, and the column of each of its variables."""
    options = Options(**keywords)
    encoded = encode_table(table, options, numeric=options.uses_regression)
    return Problem(encoded, options, Monitor()).create_scorers(options)[0], encoded.schema.names
