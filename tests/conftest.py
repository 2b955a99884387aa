import os

# The test processes use every core, where the idle threads of a BLAS pool would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
