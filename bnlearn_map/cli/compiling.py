"""The notice that kernels are being compiled."""

from contextlib import AbstractContextManager
from typing import cast

from numba.core import event

from bnlearn_map.cli.terminal import print_message


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            print_message("First use: compiling kernels. Later runs load them from a cache.")

    def on_end(self, _: object) -> None:
        """numba requires this method."""


def announce_compiling() -> AbstractContextManager[object]:
    """Inside, the first kernel that misses the cache is announced on standard error."""
    listening = event.install_listener("numba:compile", _Announcer())
    return cast(AbstractContextManager[object], listening)
