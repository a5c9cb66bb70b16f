"""BrowserGym's actions: their names and arguments, and a parser that evaluates nothing."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from skilldesk_grading.core.calls import ENDINGS, arguments_of, bad, parse_calls, without_surrogates


@dataclass(frozen=True, slots=True)
class Signature:
    """The type of each argument. `msgspec.json.schema` turns one into a JSON schema."""

    required: Mapping[str, Any] = field(default_factory=dict)
    optional: Mapping[str, Any] = field(default_factory=dict)


class BrowserAction(NamedTuple):
    name: str
    arguments: Mapping[str, Any]

    def __str__(self) -> str:
        """The call as an agent would write it."""
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.arguments.items())})"


_BID, _POINT = {"bid": str}, {"x": float, "y": float}
_BUTTON = {"button": Literal["left", "middle", "right"]}
_CLICK = _BUTTON | {"modifiers": list[Literal["Alt", "Control", "ControlOrMeta", "Meta", "Shift"]]}

ACTIONS = {
    "click": Signature(_BID, _CLICK),
    "dblclick": Signature(_BID, _CLICK),
    "fill": Signature(_BID | {"value": str}, {"enable_autocomplete_menu": bool}),
    "select_option": Signature({"bid": str, "options": str | list[str]}),
    "press": Signature(_BID | {"key_comb": str}),
    **dict.fromkeys(("check", "uncheck", "hover", "focus", "clear"), Signature(_BID)),
    "drag_and_drop": Signature({"from_bid": str, "to_bid": str}),
    "scroll": Signature({"delta_x": float, "delta_y": float}),
    "scroll_at": Signature(_POINT | {"dx": float, "dy": float}),
    "mouse_move": Signature(_POINT),
    **{f"mouse_{how}": Signature(_POINT, _BUTTON) for how in ("up", "down", "click", "dblclick")},
    "mouse_drag_and_drop": Signature(dict.fromkeys(("from_x", "from_y", "to_x", "to_y"), float)),
    **{f"keyboard_{how}": Signature({"key": str}) for how in ("press", "up", "down")},
    **{f"keyboard_{how}": Signature({"text": str}) for how in ("type", "insert_text")},
    "goto": Signature({"url": str}),
    **dict.fromkeys(("go_back", "go_forward", "new_tab", "tab_close"), Signature()),
    "tab_focus": Signature({"index": int}),
    "noop": Signature(optional={"wait_ms": float}),
    **{name: Signature({argument: str}) for name, argument in ENDINGS.items()},
}
_UPLOADS = ("upload_file", "mouse_upload_file")


def parse_actions(text: str) -> list[BrowserAction]:
    """The step's actions, at least one. Raises `BadAction`."""
    calls = parse_calls(text, (*ACTIONS, *_UPLOADS), ", ".join(map(usage, ACTIONS)))
    return [_action(name, call) for name, call in calls]


def usage(name: str) -> str:
    signature = ACTIONS[name]
    return f"{name}({', '.join([*signature.required, *(f'{k}=...' for k in signature.optional)])})"


def _action(name: str, call: ast.Call) -> BrowserAction:
    if name in _UPLOADS:
        raise bad(call, f"`{name}` is refused, since the browser gets no file of this machine")
    signature = ACTIONS[name]
    types = {**signature.required, **signature.optional}
    given = arguments_of(call, tuple(types), usage(name), _literal, signature.optional)
    for key, value in given.items():
        try:
            given[key] = msgspec.convert(value, types[key])
        except msgspec.ValidationError as error:
            raise bad(call, f"`{key}` of `{name}`: {str(error)[:200]}") from None
    return BrowserAction(name, given)


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Constant(str() as text):
            return without_surrogates(text)
        case ast.Constant(int() | float() as number):
            if number >= 2**31:
                raise bad(node, "the number is too large")
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float()) as magnitude):
            return -_literal(magnitude)
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item) for item in items]
    raise bad(
        node, "expected a quoted string, a number, True, False or a list. Nothing is evaluated"
    )
