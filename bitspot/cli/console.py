"""Results go to standard output; progress and errors to standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

# Markup is off, so that brackets in users' labels and paths stay text.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def complain(error: Exception | str) -> None:
    if isinstance(error, OSError) and error.filename and error.strerror:
        error = f"{error.filename}: {error.strerror}"
    messages.print(f"error: {error}", style="red")


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say once that kernels are being compiled, if any is not in numba's cache."""
    from numba.core import event

    class Notice(event.Listener):
        told = False

        def on_start(self, _: event.Event) -> None:
            if not self.told:
                self.told = True
                messages.print("Compiling kernels for this CPU. Later runs reuse them.", style="dim")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
