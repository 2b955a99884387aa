"""The cost model, in approximate nanoseconds of one core.

Searches stop when their modelled cost reaches a budget. No clock is read, so results are
reproducible. A change here changes seeded results.
"""

# Budgets, at effort 1
ROUND = 1e8
"""A kernel returns to Python after this, so that Ctrl-C and the deadline are handled."""
MIN_THREADED = 1.5e6
"""Less than this is not worth starting threads for."""
MAX_SEARCH = 4e10
BASE_SEARCH = 8e7
MAX_POSITION_SCAN = 2e8
MAX_SAMPLING = 3e10
MIN_SAMPLING_ROUND = 5e6
BEAM_SEARCH = 2e8
MOVES_PER_VARIABLE = 2.5e7
ESTIMATED_BUDGET = 0.2
"""Budgets allow for this fraction as many families where each takes an iterative fit."""
MAX_RANKING = 5e9
BASE_RANKING = 2e8
AUTO_EXACT = 2e9
AUTO_EXACT_WITH_POSTERIOR = 5e9
MAX_EXACT = 1.5e13

# The score cache
CACHE_LOOKUP = 60.0
CACHE_ENTRY = 500.0
CACHE_ENTRY_PER_VARIABLE = 8.0

# Counting, for tables
SORT_PER_ROW = 2.0
SORT_PER_ROW_AND_PARENT = 0.2
MERGE_PER_CELL = 35.0
PACKED_PER_ROW = 0.5
PACKED_PER_WORD = 0.3
PACKED_PER_STATE = 0.4
PACKED_PER_RUN = 12.0
SPARSE_PER_VALUE = 1.5
FILTER_PER_STATE = 0.6
DIRICHLET_TERM = 5.0
MAXIMUM_TERM = 1.2
CACHED_ROWS, UNCACHED_FACTOR = 100_000, 2.7
"""Counting costs more a row beyond so many rows: this many times as much from ten times as many."""
SUBSET_PER_ROW = 3.0
SUBSET = 100.0

# Regression
FACTOR_PER_COLUMN = 30.0
FACTOR_PER_PRODUCT = 0.2
PROJECTION_PER_PRODUCT = 0.12
REGRESSION_PER_CANDIDATE = 15.0
SOFTMAX_PER_STATE = 2.0
SOFTMAX_PER_PRODUCT = 0.1

# Search and sampling
ARCHIVE_PER_ENTRY = 8.0
POSITION_SCAN_PER_VARIABLE = 9.0
RESTORE_PER_VARIABLE = 12.0
GIBBS_STEP = 40.0
GIBBS_PER_CANDIDATE = 6.0
TRAVERSAL_PER_WORD = 2.0
BLOCK_MOVE = 200.0
BLOCK_PER_ENTRY = 6.0
BLOCK_PER_WORD = 3.0
DAG_SUM_PER_TERM = 5.0
RANKING_PER_VARIABLE = 8000.0
RANKING_PER_FAMILY = 50_000.0
