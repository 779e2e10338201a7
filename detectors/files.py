"""Writing files so that a crash or a full disk never leaves half of one."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path


def draft_path(path: Path) -> Path:
    return path.with_name(f".bitspot-{secrets.token_hex(6)}.part")


@contextmanager
def _draft(path: Path, content: bytes, durable: bool = True) -> Iterator[Path]:
    """Yield a complete copy beside `path`, and remove it unless it was moved. Errors name `path`."""
    draft = draft_path(path)
    try:
        with draft.open("xb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield draft
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """`durable` waits some milliseconds for the disk, so that the file survives a power cut too."""
    path = path.resolve()  # write through a link, not over it
    with _draft(path, content, durable) as draft:
        draft.replace(path)


def write_together(files: Mapping[Path, bytes]) -> None:
    """Write all of the files, with any folders that they need, or else leave everything as it was."""
    files = {path.resolve(): content for path, content in files.items()}
    with ExitStack() as undo, ExitStack() as drafts:
        for folder in sorted({folder for path in files for folder in path.parents if not folder.exists()}):
            folder.mkdir()
            undo.callback(folder.rmdir)
        ready = {path: drafts.enter_context(_draft(path, content)) for path, content in files.items()}
        replaced = {path: draft_path(path) for path in files if path.is_file()}
        for path, draft in ready.items():
            if path in replaced:
                path.replace(replaced[path])
                undo.callback(replaced[path].replace, path)
            draft.replace(path)
            undo.callback(path.unlink)
        undo.pop_all()
    for old in replaced.values():
        old.unlink()
