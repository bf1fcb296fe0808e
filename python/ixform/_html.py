"""How views and groups show in a notebook. All text is escaped, since files supply it."""

from __future__ import annotations

import html
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

_MOST_ROWS = 100
_LONGEST_TEXT = 300


@runtime_checkable
class Shown(Protocol):
    def _facts(self) -> dict[str, object]: ...


def view_html(title: str, facts: Mapping[str, object], attributes: Mapping[str, Any]) -> str:
    return _panel(title, _table(facts.items()), attributes)


def group_html(
    group: Mapping[str, Any],
    location: str,
    attributes: Mapping[str, Any],
    *,
    members_are_known: bool,
) -> str:
    """Members are shown only where finding them sends no request."""
    title = f"ixform.Group {location}"
    if not members_are_known and not os.path.isabs(location):
        return _panel(title, "<p>Its members take a request to list.</p>", attributes)
    try:
        names = list(group)
    except (OSError, ValueError) as error:
        return _panel(title, f"<p>{_escape(error)}</p>", attributes)
    columns = ("shape", "dtype", "labels", "chunks")
    rows = ((name, *_member_cells(group, name, columns)) for name in names)
    return _panel(title, _table(rows, ("", *columns), len(names)), attributes)


def _member_cells(group: Mapping[str, Any], name: str, columns: Sequence[str]) -> list[object]:
    try:
        member = group[name]
    except (KeyError, OSError, ValueError) as error:
        return [f"cannot be opened: {error.__cause__ or error}"]
    if not isinstance(member, Shown):
        return ["group"]
    facts = member._facts()
    return [facts.get(column, "") for column in columns]


def _escape(value: object) -> str:
    text = str(value)
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "…"
    # A path may hold bytes that are no UTF-8, and a notebook typesets what lies between dollars.
    text = html.escape(text.encode(errors="replace").decode())
    return text.replace("$", "<span>$</span>")


def _table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), count: int = 0) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        parts = (f'<{tag} style="text-align:left">{_escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(parts)}</tr>"

    lines = [line("th", header)] if header else []
    lines += (line("td", row) for row in itertools.islice(rows, _MOST_ROWS))
    if count > _MOST_ROWS:
        lines.append(line("td", [f"and {count - _MOST_ROWS} more"]))
    return f"<table>{''.join(lines)}</table>"


def _panel(title: str, body: str, attributes: Mapping[str, Any]) -> str:
    if attributes:
        table = _table(attributes.items(), count=len(attributes))
        body += f"<details><summary>attributes ({len(attributes)})</summary>{table}</details>"
    return f"<div><strong>{_escape(title)}</strong>{body}</div>"
