"""`python -m bnlearn_map` is `learn-structure`."""

import sys

from bnlearn_map.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
