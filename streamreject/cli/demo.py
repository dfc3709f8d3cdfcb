"""`streamreject demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    folder: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where its files go. Default: a new temporary folder."),
    ] = None,
) -> None:
    """Train on handwritten digits, then watch foreign patterns creep into a stream."""
    import tempfile

    from streamreject.demo import run_demo

    run_demo(folder or Path(tempfile.mkdtemp(prefix="streamreject-demo-")))
