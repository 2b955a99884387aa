"""The build hook that compiles the kernels, so that a first run does not have to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PrecompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        output_directory = Path(self.root, "bnlearn_map", "jit", "precompiled")
        shutil.rmtree(output_directory, ignore_errors=True)
        output_directory.mkdir()
        with TemporaryDirectory() as cache_directory:
            command = [sys.executable, "-m", "bnlearn_map.cli.precompile"]
            environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
            if subprocess.run(command, cwd=self.root, env=environment).returncode:
                self.app.display_warning("Some kernels will be compiled on first use instead.")
            for path in Path(cache_directory).rglob("*.nb[ic]"):
                shutil.copyfile(path, output_directory / path.name)
