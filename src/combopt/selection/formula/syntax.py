"""Parsing R's expression syntax into a tree, and writing a tree back as text."""

import math
import re
from typing import NamedTuple, NoReturn

MAX_NESTING = 40


class Name(NamedTuple):
    text: str


class Literal(NamedTuple):
    value: float | str | bool | None
    text: str


class Call(NamedTuple):
    function: str
    arguments: tuple["Expression", ...]
    options: tuple[tuple[str, "Expression"], ...] = ()


class Prefix(NamedTuple):
    operator: str
    operand: "Expression"


class Chain(NamedTuple):
    """Operands joined by operators of one precedence. Being flat, a long sum needs no recursion."""

    first: "Expression"
    rest: tuple[tuple[str, "Expression"], ...]


Expression = Name | Literal | Call | Prefix | Chain

PARENTHESES = "("
"""The function of a `Call` that only groups."""
DOT = Name(".")

_INFIX = {"~": 1, "||": 2, "|": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": 11}
_INFIX |= dict.fromkeys(["%in%", "%%", "%/%"], 8)
_INFIX |= dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 5)
_PREFIX = {"!": 4, "-": 10, "+": 10}
_BOOLEANS = {"TRUE": True, "True": True, "FALSE": False, "False": False}
CONSTANTS = {"Inf": math.inf, "pi": math.pi, "NA": None, "NULL": None}
SHORT_BOOLEANS = {Name("T"): Literal(True, "T"), Name("F"): Literal(False, "F")}
_UNSUPPORTED = {
    "$": "$ is not supported; name the column by itself",
    "[": "indexing with [ is not supported; put a name that has one in `backquotes`",
    "%": "of the operators in %, only %in%, %% and %/% are supported; put a name in `backquotes`",
    "{": "{ is not supported; write I(...)",
}
_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?:(?:base|stats|splines|survival|rms)::)?(?P<name>{_NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%/?%|\*\*|\|\||&&|::|[=!<>]=|[-+*/:^~|&!<>=(),])
    |(?P<stray>\S))""",
    re.VERBOSE | re.DOTALL,
)
_RESERVED_IN_R = frozenset(
    ["if", "else", "repeat", "while", "function", "for", "in", "next", "break", "NULL", "NA"]
).union(
    ["Inf", "NaN", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_"], _BOOLEANS, CONSTANTS
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def parse(text: str) -> Expression:
    parser = _Parser(text)
    expression = parser.expression(0, 0)
    if parser.kind != "end":
        parser.fail("an operator such as + is missing; a name with spaces needs `backquotes`")
    return expression


class _Parser:
    """Precedence climbing over a stream of tokens."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.finditer(text.rstrip())
        self.kind, self.token, self._position = "", "", 0
        self._advance()

    def _advance(self) -> str:
        passed, match = self.token, next(self._tokens, None)
        if match is None or match.lastgroup is None:
            self.kind, self.token, self._position = "end", "", len(self._text)
        else:
            self.kind, self._position = match.lastgroup, match.start(match.lastgroup)
            self.token = "^" if match[self.kind] == "**" else match[self.kind]
        if self.kind == "stray":
            stray = "a formula cannot hold this character; put a name that does in `backquotes`"
            self.fail(_UNSUPPORTED.get(self.token, stray))
        if self.kind == "symbol" and self.token in ("&&", "::"):
            remedy = "write &" if self.token == "&&" else "leave out the package's name"
            self.fail(f"{self.token} is not supported; {remedy}")
        return passed

    def fail(self, problem: str) -> NoReturn:
        rest = self._text[self._position :][:30]
        raise ValueError(
            f"cannot read the formula at {repr(rest) if rest else 'its end'}: {problem}"
        )

    def expression(self, above: int, depth: int) -> Expression:
        """Read on while the operators bind more tightly than `above`."""
        if depth > 4 * MAX_NESTING:
            self.fail(f"it is nested more than {MAX_NESTING} deep")
        left = self._operand(depth)
        while (precedence := _INFIX.get(self.token, 0)) > above:
            rest = []
            while _INFIX.get(self.token) == precedence:
                operator = self._advance()
                rightwards = operator == "^"  # a^b^c is a^(b^c)
                rest.append((operator, self.expression(precedence - rightwards, depth + 1)))
            left = Chain(left, tuple(rest))
        return left

    def _operand(self, depth: int) -> Expression:
        kind = self.kind
        if self.token in _PREFIX:
            operator = self._advance()
            return Prefix(operator, self.expression(_PREFIX[operator], depth + 1))
        if self.token == "(":
            group = self._call(PARENTHESES, depth)
            if len(group.arguments) != 1 or group.options:
                self.fail("the parentheses before this must hold one expression")
            return group
        if kind in ("symbol", "end"):
            self.fail("a name or a number is missing")
        token = self._advance()
        if kind == "number":
            return Literal(float(token.removesuffix("L")), token)
        if kind != "name":
            inside = _ESCAPE.sub(_unescaped, token[1:-1])
            return Name(inside) if kind == "quoted" else Literal(inside, token)
        if token in _BOOLEANS:
            return Literal(_BOOLEANS[token], token.upper())
        if token in CONSTANTS:
            return Literal(CONSTANTS[token], token)
        return self._call(token.removeprefix("np."), depth) if self.token == "(" else Name(token)

    def _call(self, function: str, depth: int) -> Call:
        arguments, options = [], []
        while self.token != ")":
            if self._advance() == "(" and self.token == ")" and function != PARENTHESES:
                break
            argument = self.expression(0, depth + 2)
            if self.token == "=" and isinstance(argument, Name):
                self._advance()
                value = self.expression(0, depth + 2)
                options.append((argument.text, SHORT_BOOLEANS.get(value, value)))  # type: ignore[arg-type]
            else:
                arguments.append(argument)
            if self.token not in (",", ")"):
                self.fail("a closing parenthesis is missing")
        self._advance()
        return Call(function, tuple(arguments), tuple(options))


def quoted(name: str) -> str:
    """A column's name as R needs it written."""
    is_plain = name.isascii() or all(char.isascii() or char.isalpha() for char in name)
    is_reserved = name in _RESERVED_IN_R or re.fullmatch(r"_.*|\.\.(\.|[0-9]+)", name)
    if is_plain and re.fullmatch(_NAME, name) and not is_reserved:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def written(expression: Expression, *, for_r: bool = False) -> str:
    """An expression spaced as R prints it. R's own C() needs a factor, so `for_r` avoids it."""
    match expression:
        case Name(text):
            return quoted(text)
        case Literal(_, text):
            return text
        case Prefix(operator, operand):
            return operator + written(operand, for_r=for_r)
        case Chain(first, rest):
            return written(first, for_r=for_r) + "".join(
                (operator if operator in "^/:" else f" {operator} ") + written(operand, for_r=for_r)
                for operator, operand in rest
            )
        case Call(function, arguments, options):
            parts = [written(argument, for_r=for_r) for argument in arguments]
            parts += [f"{key} = {written(value, for_r=for_r)}" for key, value in options]
            function = "factor" if for_r and function == "C" else function
            return f"{function.removeprefix(PARENTHESES)}({', '.join(parts)})"


def label(expression: Expression) -> str:
    """What results call a variable: a column goes by its own name, without quotes."""
    return expression.text if isinstance(expression, Name) else written(expression)


def parts_of(expression: Expression) -> tuple[Expression, ...]:
    """The operands or arguments."""
    match expression:
        case Prefix(_, operand):
            return (operand,)
        case Chain(first, rest):
            return first, *(part for _, part in rest)
        case Call(_, arguments, options):
            return *arguments, *(part for _, part in options)
    return ()


def names_in(expression: Expression) -> list[str]:
    if isinstance(expression, Name):
        return [expression.text]
    return [name for part in parts_of(expression) for name in names_in(part)]
