"""Reads an expression with DuckDB's parser, and finds the names in it. It needs no workspace."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from ...storage.errors import InputError
from .engine import engine
from .slips import mended

QUOTING = """Text goes in 'single quotes', and a name with a hyphen, a dot or a space in "double quotes"."""
_FORM = f"Write one SQL condition, such as votes > 10 AND template = 'Doge'. {QUOTING}"

# Each of these would read something other than a name's values.
_REFUSED = {"SUBQUERY": "a subquery", "STAR": "*", "POSITIONAL_REFERENCE": "#", "PARAMETER": "a parameter"}
_EQUALITY = {f"COMPARE_{each}" for each in ("EQUAL", "NOTEQUAL", "IN", "NOT_IN", "DISTINCT_FROM", "NOT_DISTINCT_FROM")}
_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "^", "abs", "round", "floor", "ceil"}
_OF_DATES = {"year", "quarter", "month", "week", "day", "hour", "date_part", "date_trunc", "date_diff", "strftime"}
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_NEEDS_QUOTES = re.compile(r"\b(sets|labels|verdicts|predictions)\.((?=\d|\w+(?:-|\.\d))[\w-]+(?:\.\d[\w-]*)*)")

Node = dict[str, Any]


@dataclass(frozen=True)
class Mention:
    """One place where a name stands, and what it is compared or computed with there."""

    node: Node
    name: str
    texts: Sequence[str] = ()
    numbers: Sequence[str] = ()
    is_equality: bool = False
    is_quantity: bool = False
    """Whether it is ordered or computed with."""
    is_time: bool = False
    """Whether it is cast to a date, or a part of a date is taken of it."""


class Expression:
    """One SQL expression. Anything else is refused with an `InputError`."""

    def __init__(self, text: str) -> None:
        self.unquoted = _QUOTED.sub(" ", text)
        """The text without its strings and quoted names."""
        if not text.strip() or re.search("[\0\ud800-\udfff]", text):
            raise InputError(f"The expression is empty, or is not text. {_FORM}")
        if mended(text) != text:
            raise InputError(
                "A condition has text and dates in straight quotes, no commas in its numbers, and no WHERE before it. "
                f"Write: {mended(text)}"
            )
        found = _NEEDS_QUOTES.search(self.unquoted)
        if found:
            raise InputError(f'The name {found[2]} needs double quotes: write {found[1]}."{found[2]}".')
        with engine(_FORM) as database:
            duckdb.SQLExpression(text)  # refuses statements, clauses and lists
            self._tree = json.loads(_call(database, "json_serialize_sql", f"SELECT {text}"))
            (root,) = self._tree["statements"][0]["node"]["select_list"]
            if root.get("alias"):  # SQL reads `a b` as a, renamed b
                raise InputError(f"The expression has {root['alias']!r} left over at its end. Is AND or OR missing?")
            self.mentions = list(_mentions(root, {}, frozenset()))

    def owners(self, kind: str) -> list[str]:
        """Returns the names of the `sets`, `labels`, `verdicts` or `predictions` that it spells out."""
        rests = [each.name.removeprefix(f"{kind}.") for each in self.mentions if each.name.startswith(f"{kind}.")]
        return list(dict.fromkeys(owner_and_field(kind, rest)[0] for rest in rests))

    def over(self, database: duckdb.DuckDBPyConnection, columns: Sequence[str]) -> duckdb.Expression:
        """Returns the expression with one of these columns in the place of each mention."""
        for mention, column in zip(self.mentions, columns, strict=True):
            mention.node["column_names"] = [column]
        text = _call(database, "json_deserialize_sql", json.dumps(self._tree))
        return duckdb.SQLExpression(text.removeprefix("SELECT "))


def owner_and_field(kind: str, rest: str) -> tuple[str, str]:
    """Splits what follows `KIND.`. Dots can stand in an owner's name, and in the class of `probability_CLASS`."""
    found = re.fullmatch(r"(.*?)\.(probability_.*|[^.]*)", rest, re.DOTALL)
    return (found[1], found[2]) if found and kind != "sets" else (rest, "")


def _call(database: duckdb.DuckDBPyConnection, function: str, argument: str) -> str:
    return str(database.execute(f"SELECT {function}(?)", [argument]).fetchall()[0][0])


def _mentions(node: Node, parent: Node, variables: frozenset[str]) -> Iterator[Mention]:
    """Walks the tree. `variables` are those of the lambdas around this node."""
    if node["class"] in _REFUSED:
        raise InputError(f"An expression cannot hold {_REFUSED[node['class']]}. {_FORM}")
    value = _constants([node], "STRING", "INTEGER", "NUMERIC") if parent.get("class") == "CONJUNCTION" else None
    if value:
        raise InputError(f"{value[0]!r} stands alone beside AND or OR. For one of several values, write x IN (a, b).")
    if node["class"] == "LAMBDA":
        variables |= {each.name for each in _mentions(node["lhs"], {}, frozenset())}
    if node["class"] == "COLUMN_REF" and node["column_names"][0] not in variables:
        yield _mention(node, parent)
    for child in _operands(node):
        yield from _mentions(child, node, variables)


def _mention(node: Node, parent: Node) -> Mention:
    name = ".".join(node["column_names"])
    kind = parent.get("type", "")
    beside = list(_operands(parent))
    if parent.get("function_name") == "contains" and beside[0].get("function_name") == "list_value":
        kind = "COMPARE_IN"  # x IN [a, b], as in Python
        beside = list(_operands(beside[0]))
    cast_to = parent.get("type_expr", {}).get("type_name", "")
    if parent.get("function_name") in _OF_DATES or cast_to.upper().startswith(("DATE", "TIMESTAMP")):
        return Mention(node, name, is_time=True)
    if not (kind.startswith("COMPARE_") or kind == "OPERATOR_COALESCE" or parent.get("function_name") in _ARITHMETIC):
        return Mention(node, name)
    texts = _constants(beside, "STRING")
    numbers = _constants(beside, "INTEGER", "NUMERIC")
    return Mention(node, name, texts, numbers, is_equality=kind in _EQUALITY, is_quantity=kind not in _EQUALITY)


def _constants(nodes: Sequence[Node], *kinds: str) -> list[str]:
    return [each["literal"]["text"] for each in nodes if each.get("literal", {}).get("kind") in kinds]


def _operands(holder: Node | list[Any]) -> Iterator[Node]:
    """Yields the nearest expressions inside a node, under whichever keys its class keeps them."""
    for value in holder.values() if isinstance(holder, dict) else holder:
        if isinstance(value, dict) and "class" in value:
            yield value
        elif isinstance(value, dict | list):
            yield from _operands(value)
