"""How people write numbers, dates and missing values."""

import re
from collections.abc import Iterable

NOT_A_NUMBER = frozenset({"", "NA", "NaN", "nan", "NAN"})
_SPREADSHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
MISSING = NOT_A_NUMBER | _SPREADSHEET_ERRORS | {"N/A", "NULL", "<NA>", "\\N"}

# Missing only among numbers: elsewhere "Na" is sodium, "-" a sign and "none" an answer.
_MISSING_NUMBER = re.compile(
    r"[-–—−.…:?*_]*|\\n|#(?:n/a|nv|[a-z/0]+[!?])|\.[a-z]|\((?-i:[A-Z])\)|[\[(<]?(?:n[./]?a\.?|n\.d\.|nan|null|missing|unknown"
    r"|no data|not (?:available|applicable|reported|recorded|evaluated))[\])>]?",
    re.IGNORECASE,
)

_SPACES = " \u00a0\u202f\u2009"
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％", "0123456789.,-+%")
_TRAILING_MINUS = re.compile(r"[\d.,]*[.,]\d+-")
_CURRENCIES = "$€£¥₹₩₽₺₪"
_CURRENCY = re.compile(f"[{_CURRENCIES}]")
# Accounts write zero as a dash beside the currency's sign.
_NO_AMOUNT = re.compile(rf"[{_CURRENCIES}]\s*[-–]|[-–]\s*[{_CURRENCIES}]")


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping}'’{_SPACES}]\d{{3}})+"
    digits = rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf(?:inity)?"
    currency = rf"(?:[{_CURRENCIES}][{_SPACES}]*)?"
    amount = rf"([-+−]?){currency}(-?)({digits})(?:[{_SPACES}]?([%{_CURRENCIES}]))?"
    # Accounts put a loss in brackets, whereas "(1)" is more likely a label.
    return re.compile(rf"(?:{currency}(\((?!\d\))))?{amount}(?(1)\))", re.ASCII | re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN_DIGITS = {
    ".": str.maketrans("", "", f",'’{_SPACES}"),
    ",": str.maketrans(",", ".", f".'’{_SPACES}"),
}

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?:0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?"
_YEAR = r"(?:[12]\d)?\d\d"
_CALENDAR = (
    rf"[12]\d\d\d[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}"
    rf"|{_DAY}\.?[- /]?{_MONTH},?[- /]?{_YEAR}|{_MONTH} {_DAY},? {_YEAR}"
)
_CLOCK = r"\d\d?:[0-5]\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DATE = re.compile(rf"(?:{_WEEKDAY})?(?:{_CALENDAR})(?:(?:t|,? ){_CLOCK})?|{_CLOCK}", re.IGNORECASE)


def _usual(text: str) -> str:
    """With ordinary digits, and the minus sign in front where ledgers put it behind."""
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    return f"-{text[:-1]}" if text[-1:] == "-" and _TRAILING_MINUS.fullmatch(text) else text


def read_number(text: str, mark: str) -> float | None:
    """The value of `text` when `mark` is the decimal mark, or None if it is not a number."""
    if not (match := _NUMBER[mark].fullmatch(_usual(text))):
        return 0.0 if _NO_AMOUNT.fullmatch(text) else None
    bracket, sign, inner_sign, digits, unit = match.groups()
    value = float(digits.translate(_PLAIN_DIGITS[mark]))
    if unit == "%":
        value /= 100
    return -value if bracket or inner_sign or sign in ("-", "−") else value


def is_number(text: str) -> bool:
    if text.isascii() and text.removeprefix("-").replace(".", "", 1).isdecimal():
        return True
    text = _usual(text)
    return bool(
        _NUMBER["."].fullmatch(text) or _NUMBER[","].fullmatch(text) or _NO_AMOUNT.fullmatch(text)
    )


def currencies(texts: Iterable[str]) -> list[str]:
    """The signs that occur, in order of first appearance."""
    return list(dict.fromkeys(_CURRENCY.findall("".join(texts))))


def is_missing_number(text: str) -> bool:
    return _MISSING_NUMBER.fullmatch(text) is not None


def is_date(text: str) -> bool:
    """Whether `text` is a date or time. Its value is never needed, so day and month may swap."""
    return bool(_DATE.fullmatch(text))


def comma_lead(texts: Iterable[str]) -> int:
    """How many more of `texts` need a decimal comma than need a decimal point."""
    return sum(
        bool(_NUMBER[","].fullmatch(text)) - bool(_NUMBER["."].fullmatch(text))
        for text in map(_usual, texts)
        if "," in text or "." in text
    )
