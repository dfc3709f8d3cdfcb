"""`streamreject inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from streamreject.cli import options


def inspect(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, in full.")] = False,
    trust: options.Trust = None,
) -> None:
    """Check a model file, and say what it is and what it promises."""
    from streamreject.engine.model import load
    from streamreject.learn.summary import describe_model, model_facts

    loaded = load(model, trusted=trust or ())
    typer.echo(json.dumps(model_facts(loaded), indent=2) if as_json else describe_model(loaded))
