"""The one exception that users are meant to see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class StreamRejectError(ValueError):
    """Bad input or a failed resource. The message is one line that names the cause."""


def shown(name: object) -> str:
    """A user's name, quoted if it has spaces or anything that a terminal would act on."""
    text = str(name)
    return text if text.isprintable() and " " not in text else repr(text)


def first_problem(error: "ValidationError") -> str:
    """Say in one line where a validation failed and why, without echoing the input."""
    problem = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(str(step) for step in problem["loc"])
    if problem["type"] == "union_tag_not_found":
        return f"there is no field {problem['ctx']['discriminator']}"
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause


def explain(error: BaseException) -> str | None:
    """One line for an error that the user can put right; None for one that is our bug."""
    from pydantic import ValidationError

    if isinstance(error, ValidationError):
        return first_problem(error)
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}"
    if isinstance(error, MemoryError):
        return "out of memory"
    return str(error) if isinstance(error, StreamRejectError | OSError) else None
