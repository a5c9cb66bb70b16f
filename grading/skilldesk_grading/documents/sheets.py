"""A workbook as text: each cell with its formula, its stored value and its format."""

import io
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

import openpyxl

from skilldesk_grading.core.text import counted
from skilldesk_grading.documents.document import (
    NOT_CALCULATED,
    PREVIEW_COLUMNS,
    PREVIEW_ROWS,
    Document,
    Table,
    corner_note,
)
from skilldesk_grading.documents.pictures import add_embedded

_MAX_CELLS = 50_000
_PREVIEW_SHEETS = 5


def read(content: bytes, document: Document) -> None:
    book: Any = openpyxl.load_workbook(io.BytesIO(content), keep_links=False)
    cells = {sheet.title: _filled(sheet) for sheet in book.worksheets}
    formulas = [cell for own in cells.values() for cell in own if cell.data_type == "f"]
    values = _stored_values(content, formulas) if formulas else {}
    document.uncalculated = len(values) < len(formulas)
    if document.preview:
        _preview(book, cells, values, document)
        return
    lines, share = [], _MAX_CELLS // max(1, len(cells))
    for sheet in book.worksheets:
        own = cells[sheet.title]
        lines += [f"\n[Sheet {sheet.title}: {'; '.join(_facts(sheet))}]"]
        lines += _rows(own[:share], values)
        if len(own) > share:
            lines.append(f"[... {len(own) - share:,} more cells; content cut]")
            document.left_out = f"Only the first {share:,} cells of a sheet were read"
        for number, picture in enumerate(sheet._images, 1):
            add_embedded(picture._data(), f"picture {number} on {sheet.title}", document)
    for sheet in book.chartsheets:
        lines += [f"\n[Chart sheet {sheet.title}: {'; '.join(map(_chart, sheet._charts))}]"]
    lines += [f"[Name {name}: {each.attr_text}]" for name, each in book.defined_names.items()]
    document.text = "\n".join(lines).strip()
    document.unseen_looks = "Its sheets were not drawn, so charts, borders and layout are not shown"


def _preview(
    book: Any, cells: dict[str, list[Any]], values: dict[Any, Any], document: Document
) -> None:
    for sheet in book.worksheets[:_PREVIEW_SHEETS]:
        own = {(cell.row, cell.column): cell for cell in cells[sheet.title]}
        # A table seldom starts at A1 in a sheet that is made to be looked at.
        rows, columns = (sorted({place[side] for place in own}) for side in (0, 1))
        corner = [
            [_shown(own.get((row, column)), values) for column in columns[:PREVIEW_COLUMNS]]
            for row in rows[:PREVIEW_ROWS]
        ]
        title = sheet.title if sheet.sheet_state == "visible" else f"{sheet.title} (hidden)"
        document.tables.append(Table(title, corner, corner_note(len(rows), len(columns))))
    unseen = {
        "more sheet": len(book.sheetnames) - len(document.tables),
        "chart": sum(len(sheet._charts) for sheet in book.worksheets),
        "picture": sum(len(sheet._images) for sheet in book.worksheets),
    }
    named = [counted(number, noun) for noun, number in unseen.items() if number]
    document.left_out = f"Not shown: {', '.join([*named, 'the formats of cells'])}"


def _shown(cell: Any, values: dict[Any, Any]) -> str:
    """A formula stands for a value that was never calculated."""
    if cell is None:
        return ""
    return _plain(values.get(cell, getattr(cell.value, "text", cell.value)))


def _filled(sheet: Any) -> list[Any]:
    """`iter_rows` would make every cell up to the farthest one."""
    return [cell for _, cell in sorted(sheet._cells.items()) if cell.value is not None]


def _stored_values(content: bytes, formulas: list[Any]) -> dict[Any, Any]:
    """Libraries do not calculate: openpyxl stores no value for a formula, and XlsxWriter a 0."""
    book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
    stored = {cell: book[cell.parent.title][cell.coordinate] for cell in formulas}
    if not any(each.value for each in stored.values()):
        return {}
    # An empty string is stored as a type without a value.
    known = {
        c: each for c, each in stored.items() if each.value is not None or each.data_type != "n"
    }
    return {cell: "" if each.value is None else each.value for cell, each in known.items()}


def _rows(cells: list[Any], values: dict[Any, Any]) -> list[str]:
    rows: dict[int, list[str]] = {}
    for cell in cells:
        text = _plain(getattr(cell.value, "text", cell.value))  # An array formula is an object.
        if cell.data_type == "f":
            text += f" -> {_plain(values[cell])}" if cell in values else f" ({NOT_CALCULATED})"
        notes = ", ".join(_format(cell))
        rows.setdefault(cell.row, []).append(f"{cell.coordinate}: {text}{notes and f' [{notes}]'}")
    return [" | ".join(row) for row in rows.values()]


def _plain(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _format(cell: Any) -> Iterator[str]:
    if cell.has_style:
        if cell.number_format != "General":
            yield f"format {cell.number_format}"
        yield from (name for name in ("bold", "italic") if getattr(cell.font, name))
        filled = cell.fill.fgColor if getattr(cell.fill, "patternType", None) else None
        for name, colour in (("text", cell.font.color), ("fill", filled)):
            if colour is not None and colour.type == "rgb":
                yield f"{name} #{colour.rgb[-6:]}"
    if cell.hyperlink:
        yield f"link {cell.hyperlink.target or cell.hyperlink.location}"
    if cell.comment:
        yield f"comment: {cell.comment.text}"


def _facts(sheet: Any) -> Iterator[str]:
    yield sheet.dimensions
    if sheet.sheet_state != "visible":
        yield "hidden"
    if sheet.freeze_panes:
        yield f"panes frozen at {sheet.freeze_panes}"
    if sheet.auto_filter.ref:
        yield f"filter on {sheet.auto_filter.ref}"
    yield from sorted(f"merged {cells}" for cells in sheet.merged_cells.ranges)
    yield from (f"table {name} at {cells}" for name, cells in sheet.tables.items())
    for each in sheet.conditional_formatting:
        yield f"conditional format on {each.sqref} ({', '.join(r.type for r in each.rules)})"
    for each in sheet.data_validations.dataValidation:
        yield f"validation on {each.sqref} ({each.type} {each.formula1})"
    yield from map(_chart, sheet._charts)
    yield from ("a picture" for _ in sheet._images)


def _chart(chart: Any) -> str:
    rich = chart.title and chart.title.tx and chart.title.tx.rich
    title = "".join(run.t for line in rich.p for run in line.r or ()) if rich else ""
    sources = (series.val or series.yVal for series in chart.series)
    ranges = ", ".join(source.numRef.f for source in sources if source and source.numRef)
    return f'{chart.tagname} "{title}" of {ranges}'
