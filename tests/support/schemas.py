"""Writes docs/schemas from the pydantic schemas: `python -m tests.support.schemas`."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from streamreject.monitor.events import Event
from streamreject.stream.schemas import MESSAGE_FORMS

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"


def json_schemas():
    forms = MESSAGE_FORMS | {"metrics": Event}
    return {name: TypeAdapter(form).json_schema() for name, form in forms.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, schema in json_schemas().items():
        (FOLDER / f"{name}.json").write_text(json.dumps(schema, indent=1) + "\n")
