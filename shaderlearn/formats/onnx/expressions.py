"""Translates a custom activation's GLSL expression to ONNX nodes."""

import ast
import re
from collections.abc import Callable
from functools import partial, reduce

#: Adds a node with the given operator and inputs, and returns the name of its output.
AddNode = Callable[..., str]

_OPERATORS: dict[type, str] = {
    ast.Add: "Add",
    ast.Sub: "Sub",
    ast.Mult: "Mul",
    ast.Div: "Div",
    ast.USub: "Neg",
    ast.UAdd: "Identity",
    ast.Not: "Not",
    ast.And: "And",
    ast.Or: "Or",
    ast.Lt: "Less",
    ast.LtE: "LessOrEqual",
    ast.Gt: "Greater",
    ast.GtE: "GreaterOrEqual",
    ast.Eq: "Equal",
}
_UNARY_FUNCTIONS = """
    abs acos acosh asin asinh atan atanh ceil cos cosh exp floor log sign sin sinh sqrt tan tanh
""".split()  # noqa: SIM905
_BINARY_FUNCTIONS = ["max", "min", "pow"]
# The other functions, defined by those above, with the parameters a, b and c.
_DERIVED_FUNCTIONS = {
    ("float", 1): "a",
    ("exp2", 1): "pow(2.0, a)",
    ("log2", 1): "log(a) / log(2.0)",
    ("inversesqrt", 1): "1.0 / sqrt(a)",
    ("fract", 1): "a - floor(a)",
    ("mod", 2): "a - b * floor(a / b)",
    ("step", 2): "b < a ? 0.0 : 1.0",
    ("clamp", 3): "min(max(a, b), c)",
    ("mix", 3): "a + (b - a) * c",
    ("smoothstep", 3): "hermite(clamp((c - a) / (b - a), 0.0, 1.0))",
    ("hermite", 1): "a * a * (3.0 - 2.0 * a)",
}
_PYTHON_TOKENS = {"?": " if ", ":": " else ", "&&": " and ", "||": " or ", "!": " not "}


def translate_expression(expression: str, add: AddNode, **names: str | float) -> str | float:
    """Uses Python's parser, because both languages have the same operator precedence."""

    def translate_tree(tree: ast.expr) -> str | float:
        match tree:
            case ast.Constant(float(number)):
                return number
            case ast.Name(name) if name in names:
                return names[name]
            case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                return add(_OPERATORS[type(operator)], translate_tree(operand))
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
                type(operator) in _OPERATORS
            ):
                return add(_OPERATORS[type(operator)], translate_tree(left), translate_tree(right))
            case ast.Compare(left, [ast.NotEq()], [right]):
                return add("Not", add("Equal", translate_tree(left), translate_tree(right)))
            case ast.BoolOp(operator, operands):
                return reduce(
                    partial(add, _OPERATORS[type(operator)]), map(translate_tree, operands)
                )
            case ast.IfExp(
                body=condition, test=if_true, orelse=if_false
            ):  # a ? b : c is a if b else c
                return add("Where", *map(translate_tree, (condition, if_true, if_false)))
            case ast.Call(ast.Name(name), arguments):
                if name in (_UNARY_FUNCTIONS if len(arguments) == 1 else _BINARY_FUNCTIONS):
                    return add(name.title(), *map(translate_tree, arguments))
                if definition := _DERIVED_FUNCTIONS.get((name, len(arguments))):
                    return translate_expression(
                        definition,
                        add,
                        **dict(zip("abc", map(translate_tree, arguments), strict=False)),
                    )
        raise _create_error(expression)

    python = re.sub(r"[?:]|&&|\|\||!(?!=)", lambda match: _PYTHON_TOKENS[match[0]], expression)
    try:
        return translate_tree(ast.parse(python.strip(), mode="eval").body)
    except SyntaxError, RecursionError:
        raise _create_error(expression) from None


def _create_error(expression: str) -> ValueError:
    functions = sorted(
        {*_UNARY_FUNCTIONS, *_BINARY_FUNCTIONS, *(name for name, _ in _DERIVED_FUNCTIONS)}
        - {"hermite"}
    )
    return ValueError(
        f"the activation {expression!r} cannot be written as ONNX, which takes arithmetic on "
        f"floats, comparisons, ? : and the functions {', '.join(functions)}"
    )
