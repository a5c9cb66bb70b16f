"""SkillShift's shifts on the page: drift of the DOM and style, and the overlay."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext, Page

_SWITCH = "on => window[Symbol.for('skilldesk.shifts')]?.forEach(shift => shift(on))"


def add_drift(context: "BrowserContext", seed: int | str) -> None:
    """Disturb every page that loads from now on. Log in first: the login is no part of a task."""
    _add(context, "drift", {"seed": str(seed)})


def add_overlay(
    context: "BrowserContext", mode: str, seed: int | str, max_delay_ms: int = 5000
) -> None:
    """Cover pages that load from now on. Only the mode `random` has use for a seed and a delay."""
    _add(context, "overlay", {"mode": mode, "seed": str(seed), "maxDelay": max_delay_ms})


@contextmanager
def unshifted(page: "Page") -> Iterator[None]:
    """Show the page as its site made it, so that no shift changes what an evaluator reads."""
    page.evaluate(_SWITCH, False)
    try:
        yield
    finally:
        page.evaluate(_SWITCH, True)


def _add(context: "BrowserContext", name: str, settings: dict[str, object]) -> None:
    common, script = (
        files(__package__).joinpath(f"scripts/{each}.js").read_text("utf-8")
        for each in ("shift", name)
    )
    context.add_init_script(f"(settings => {{\n{common}\n{script}\n}})({json.dumps(settings)})")
