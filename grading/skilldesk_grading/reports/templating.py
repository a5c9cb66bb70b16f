"""The one way in which templates are loaded, so that each escapes an agent's text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment


def new_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
