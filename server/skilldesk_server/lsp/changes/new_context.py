"""Adds a `tgt` variant to a case or a task, which starts as a copy of the original."""

import json
import tomllib

from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_schemas.syntax.nodes import Edit, Span

TGT_INSTRUCTION = "tgt/instruction.md"


def add_case_context(suite: Suite, text: str, offset: int) -> Edit | None:
    """The edit for the case at `offset`. None if it has a `tgt`, or the file has a syntax error."""
    line = line_at(text, offset)
    near = [c for c in suite.cases if c.node.span.start <= line.end and offset <= c.node.span.end]
    near += [c for c in suite.cases if line.start < c.node.span.end <= offset]
    if not near or any(problem.rule != "duplicate-key" for problem in suite.problems):
        return None
    case = near[0]
    if not case.prompt or case.node.entry("tgt"):
        return None
    last = case.node.entries[-1]
    lead = text[line_at(text, last.key_span.start).start : last.key_span.start]
    separator = " " if lead.strip() else newline_of(text) + lead
    # A lone surrogate cannot be saved, so it goes back to being an escape.
    value = json.dumps({"prompt": case.prompt}, ensure_ascii=False)
    value = value.encode(errors="backslashreplace").decode()
    end = last.node.span.end
    return Edit(Span(end, end), f',{separator}"tgt": {value}')


def add_task_context(text: str) -> Edit | None:
    """The edit, or None if the task has a `tgt` or its `metadata` cannot take another table."""
    lines = ["", "[metadata.tgt]", f'instruction = "{TGT_INSTRUCTION}"', ""]
    added = newline_of(text).join(lines if text.endswith("\n") else ["", *lines])
    try:
        if "tgt" in tomllib.loads(text).get("metadata", ()):
            return None
        is_table = isinstance(tomllib.loads(text + added)["metadata"], dict)
    except (ValueError, TypeError, RecursionError):
        return None
    return Edit(Span(len(text), len(text)), added) if is_table else None
