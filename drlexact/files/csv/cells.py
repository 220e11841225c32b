"""Single cells: numbers and names as spreadsheets, R, pandas and NumPy write them."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from drlexact.errors import InputError, quoted

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_ACTIVE = ("=", "+", "-", "@", "'")
WILDCARDS = ("*", "NA", "<NA>")  # In some tools' tables these stand for every state or action.
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:([.,\s'’])[0-9]{3})(?:\1[0-9]{3})*(?:([.,])[0-9]*)?")
_DATE = re.compile(r"[0-9]+[- ][A-Za-z]{3}|[A-Za-z]{3}[- ][0-9]+|[0-9]+([-/])[0-9]+\1[0-9]+")
_FRACTION = re.compile(r"[0-9]+(/[0-9]+)?")
_MIXED_FRACTION = re.compile(r"([+-]?)([0-9]{1,99}) +([0-9]{1,99}) */ *([0-9]{1,99})")
_SAVETXT_FLOAT = re.compile(r"-?[0-9]\.[0-9]{18}e\+0[0-9]")  # NumPy's default, even for integers


def decimal_marks(cells: Iterable[str], may_be_grouped: bool) -> set[str]:
    """The decimal marks in those cells where they cannot be separators of thousands."""
    clear = (cell for cell in cells if not (may_be_grouped and _GROUPED.fullmatch(cell.strip())))
    return set(".,") & set("".join(clear))


def number_text(text: str, mark: str | None, may_be_grouped: bool) -> str:
    """A cell as text that the number rules read. `mark` is the table's decimal mark, if known."""
    text = text.removeprefix("'").replace("−", "-")
    if accounting := re.fullmatch(r"\(([^()-]+)\)|([^()-]+)-", text):
        return "-" + number_text(accounting[1] or accounting[2], mark, may_be_grouped)
    if text.endswith("%") and not re.search("[eE/%]", text[:-1]):
        return number_text(text[:-1].strip(), mark, may_be_grouped) + "e-2"
    if _DATE.match(text):
        raise InputError(f"{quoted(text)} is a date; format the column as text to keep fractions")
    if match := _MIXED_FRACTION.fullmatch(text):
        whole, numerator, denominator = map(int, match.groups()[1:])
        if numerator < denominator:
            return f"{match[1]}{whole * denominator + numerator}/{denominator}"
    if may_be_grouped and (match := _GROUPED.fullmatch(text)):
        group = match[1]
        is_certain = group not in ".," or match[2] not in (None, group) or text.count(group) > 1
        if not is_certain and mark is None:
            raise InputError(
                f"{quoted(text)} could have decimals or thousands; write it as a fraction, "
                "or with no separator"
            )
        if is_certain or group != mark:
            text = text.replace(group, "")
    return text.replace(",", ".")


def starts_with_number(cell: object) -> bool:
    return str(cell).lstrip(" .")[:1].isdigit()


def are_fractions(cells: Sequence[str]) -> bool:
    """Whether there are cells, and all hold an integer or a fraction, which NumPy never writes."""
    return bool(cells) and all(map(_FRACTION.fullmatch, cells))


def name_in(cell: str, may_be_float: bool = True) -> str:
    """The name that a cell holds. An apostrophe in front keeps it as it is."""
    text = cell.strip()
    if may_be_float and _SAVETXT_FLOAT.fullmatch(text) and Decimal(text) == int(Decimal(text)):
        return str(int(Decimal(text)))
    return text.removeprefix("'")


def escaped(name: str, always: bool = False) -> str:
    """A name as a cell that stays text, in a spreadsheet and when it is read again."""
    if name != name.strip():
        raise InputError(f"a table cannot keep the spaces around the name {quoted(name)}")
    if "\r" in name:
        raise InputError(f"a table cannot keep the carriage return in the name {quoted(name)}")
    is_special = name.startswith((*_ACTIVE, "#")) or name in WILDCARDS or name_in(name) != name
    return "'" + name if always or is_special else name
