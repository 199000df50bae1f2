"""Machine-made mutants of a Python file, each with one small change inside a function."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass

_OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
_COMPARISONS = {
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
_OPPOSITES = [("min", "max"), ("argmin", "argmax"), ("any", "all"), ("minimum", "maximum")]
_NAMES = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}


@dataclass(frozen=True)
class Mutant:
    line: int
    change: str
    source: str


def mutants(source: str) -> list[Mutant]:
    """Return every distinct mutant of a module's source."""
    tree = ast.parse(source)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    found = {ast.unparse(tree): None}
    for node in (node for function in functions for node in ast.walk(function)):
        for other in _replacements(node):
            # A deep copy takes from its memo whatever is there, so this swaps one node.
            changed = ast.unparse(copy.deepcopy(tree, {id(node): other}))
            before, after = (ast.unparse(one).partition("\n")[0] for one in (node, other))
            found.setdefault(changed, Mutant(node.lineno, f"{before} → {after}", changed))
    return sorted(filter(None, found.values()), key=lambda mutant: mutant.line)


def _with(node: ast.AST, **fields: object) -> ast.AST:
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op):
            yield from (_with(node, op=kind()) for kind in _OPERATORS.get(type(op), ()))
        case ast.Compare(ops=[op]):
            yield from (_with(node, ops=[kind()]) for kind in _COMPARISONS.get(type(op), ()))
        case ast.UnaryOp():
            yield node.operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + step) for step in (-1, 1))
        case ast.Constant(value=float(value)):
            # The small ones are tolerances, which it takes a large factor to spoil.
            others = (0.0, value**0.5, value**0.25) if 0 < value < 1e-3 else (value + 1,)
            yield from map(ast.Constant, others)
        case ast.Attribute(attr=name) if name in _NAMES:
            yield _with(node, attr=_NAMES[name])
        case ast.Name(id=name) if name in _NAMES:
            yield _with(node, id=_NAMES[name])
        case ast.Call(func=ast.Attribute(value=receiver)) if ast.unparse(receiver)[:2] != "np":
            yield receiver
        case ast.Call(args=[first, *_]) if not isinstance(first, ast.Starred):
            yield first
    match node:
        case ast.Expr(value=ast.Constant()):  # a docstring
            pass
        case ast.Expr() | ast.Assign() | ast.AugAssign() | ast.If() | ast.For() | ast.Break():
            yield ast.Pass()
        case ast.While():  # its body runs once at most
            yield _with(node, body=[*node.body, ast.Break()])
