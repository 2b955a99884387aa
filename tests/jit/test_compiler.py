"""The kernel cache's view of the sources, and running without the compiler."""

import os
import subprocess
import sys

from bnlearn_map.jit.compiler import find_imported_sources


def test_every_form_of_import_enters_the_fingerprint():
    source = (
        "from bnlearn_map.core import costs\n"
        "from bnlearn_map.scoring.cache import (\n    HEADER,\n)\n"
        "from bnlearn_map import options\n"
    )
    assert [path.name for path in find_imported_sources(source)] == [
        "costs.py",
        "cache.py",
        "options.py",
    ]


def test_disabling_the_compiler_is_refused_clearly():
    program = "import bnlearn_map as bm\ntry: bm.learn\nexcept bm.InputError as error: print(error)"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert "NUMBA_DISABLE_JIT" in output
