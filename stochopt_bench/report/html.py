"""Pages from templates. Everything written into one is escaped, unless it is `Markup`."""

import base64
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import jinja2

from stochopt_bench.report import formats
from stochopt_bench.version import __version__

_MEDIA_TYPES = {".png": "image/png", ".svg": "image/svg+xml", ".pdf": "application/pdf"}


def address(content: bytes, name: str) -> str:
    """A `data:` URL that holds the file `name`, so that a page needs nothing beside it."""
    media_type = _MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def render(
    template: str,
    package: str = __package__,
    filters: dict[str, Callable[..., Any]] | None = None,
    /,
    **context: Any,
) -> str:
    """A template in `package`, which may extend base.html and use the macros beside it."""
    return _environment(package, filters).get_template(template).render(**context)


def compiled(template: str) -> jinja2.Template:
    """One of the report's templates, with what it draws on, ready to render at once."""
    environment = _environment(__package__, None)
    for name in environment.list_templates(["html", "css", "js"]):
        environment.get_template(name)
    return environment.get_template(template)


def _environment(package: str, filters: dict[str, Callable[..., Any]] | None) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"cell": formats.html, "address": address, **(filters or {})}
    environment.globals["version"] = __version__
    return environment
