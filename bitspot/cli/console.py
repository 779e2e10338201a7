"""Results go to standard output; progress and errors to standard error."""

from rich.console import Console

# Markup is off, so that brackets in users' labels and paths stay text.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def complain(error: Exception | str) -> None:
    if isinstance(error, OSError) and error.filename and error.strerror:
        error = f"{error.filename}: {error.strerror}"
    messages.print(f"error: {error}", style="red")
