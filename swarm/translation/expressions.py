"""Translating expressions: what is known beforehand is worked out, and the rest is left to run."""

import ast
import builtins
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from swarm.backend.kernel import Function
from swarm.core.errors import choose
from swarm.translation.constants import ARRAYS, Constants, Known, Staged, alike, name
from swarm.translation.faults import checked, checked_item
from swarm.translation.source import CannotCompile, NeedsPython, Source, is_swarms

_BUILT_INS = (
    *(abs, min, max, len, int, float, bool, round, sum, range, zip, enumerate),
    *(np.float32, np.uint32, np.int64),
)
_OPERATIONS = ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Tuple
_ADVICE = {
    ast.ListComp: "a list; use a loop and world.zeros(count)",
    ast.List: "a list; use a tuple or world.zeros(count)",
    ast.GeneratorExp: "a generator; use a loop",
    ast.Starred: "a starred argument; name each one",
}

Argument = ast.expr  # a Known, or what is left to run


class Expressions:
    """`inline(function, arguments, named)` translates a Python function, and returns its call."""

    def __init__(
        self, function: Function, source: Source, constants: Constants, fields: tuple[str, ...],
        inline: Callable[[Function, list[Argument], dict[str, Argument]], Argument],
    ) -> None:  # fmt: skip
        self.function = function
        self.source = source
        self.constants = constants
        self.inline = inline
        self.fields = fields  # those that a user may read of what is not known
        self.is_users = not is_swarms(function)
        self.known: dict[str, Known] = {}
        self.trusts_literals = False  # see `Translator`
        self.is_dead = False  # in a branch that these options never take

    def runtime(self, node: ast.expr) -> ast.expr:
        return self.emit(self.visit(node))

    def emit(self, node: Argument) -> ast.expr:
        if isinstance(node, Known):
            return self.constants.expression(node.value, node.varies)
        return node

    def visit(self, node: ast.expr) -> Argument:
        if method := getattr(self, f"_{type(node).__name__.lower()}", None):
            return method(node)
        if isinstance(node, _OPERATIONS):
            return self._operation(node)
        what = _ADVICE.get(type(node), f"`{ast.unparse(node)}`")
        raise CannotCompile(f"compiled code cannot have {what}")

    def call(
        self, function: Any, arguments: list[Argument], named: dict[str, Argument] | None = None
    ) -> Argument:
        named = named or {}
        if function in (print, breakpoint):
            raise NeedsPython(f"{self.function.__qualname__} calls {function.__name__}")
        if isinstance(function, partial):
            first = [Known(value, True) for value in function.args]
            more = {key: Known(value, True) for key, value in function.keywords.items()}
            return self.call(function.func, [*first, *arguments], more | named)
        if inspect.ismethod(function):
            return self.call(function.__func__, [Known(function.__self__, True), *arguments], named)
        given = [*arguments, *named.values()]
        known = [each for each in given if isinstance(each, Known)]
        is_plain = function in _BUILT_INS or function in _MATH
        if hasattr(function, "runs_beforehand") and len(known) < len(given):
            raise CannotCompile("this needs a name or a number that is known before the episode")
        if len(known) == len(given) and (is_plain or hasattr(function, "runs_beforehand")):
            values = [each.value for each in known]
            by_name = dict(zip(named, values[len(arguments) :], strict=True))
            result = self._call_now(function, values[: len(arguments)], by_name)
            return Known(result, any(each.varies for each in known))
        if is_plain or hasattr(function, "is_device"):
            call = self.constants.call(np.float32 if function is float else function)
            call.args = [self.emit(each) for each in arguments]
            if function is not zip:  # numba's has no `strict`
                call.keywords = [ast.keyword(key, self.emit(each)) for key, each in named.items()]
            return call
        if inspect.isfunction(function) and not _is_a_librarys(function):
            return self.inline(function, arguments, named)
        raise CannotCompile(
            f"compiled code cannot call {getattr(function, '__name__', function)}; it has math, "
            "the world's methods (such as uniform and zeros) and your own functions"
        )

    def _call_now(self, function: Any, values: list[Any], by_name: dict[str, Any]) -> Any:
        try:
            return function(*values, **by_name)
        except Exception:
            if self.is_dead and hasattr(function, "where_unused"):
                return function.where_unused
            raise

    def _constant(self, node: ast.Constant) -> Argument:
        return Known(node.value, False)

    def _name(self, node: ast.Name) -> Argument:
        code, label = self.function.__code__, node.id
        if label in self.known:
            return self.known[label]
        if label in code.co_varnames or label in code.co_cellvars:
            return ast.copy_location(name(label), node)
        if label in code.co_freevars:
            cell = (self.function.__closure__ or ())[code.co_freevars.index(label)]
            return Known(cell.cell_contents, True)
        for names in (self.function.__globals__, vars(builtins)):
            if label in names:
                return Known(names[label], False)
        raise CannotCompile(f"the name {label} is not defined")

    def _attribute(self, node: ast.Attribute) -> Argument:
        owner = self.visit(node.value)
        if not isinstance(owner, Known) or owner.value is ARRAYS:
            if self.is_users and node.attr not in self.fields:
                spelled = choose(node.attr, self.fields, "field of a body")
                raise CannotCompile(f"write {spelled}, not {node.attr}")
            return ast.Attribute(self.emit(owner), node.attr, node.ctx)
        if isinstance(node.ctx, ast.Store):
            raise CannotCompile("that cannot change; keep what does in world.extras")
        member = getattr(type(owner.value), node.attr, None)
        if isinstance(owner.value, Staged) and isinstance(member, property):
            return self.call(member.fget, [owner])
        return Known(getattr(owner.value, node.attr), owner.varies)

    def _call(self, node: ast.Call) -> Argument:
        function = self.visit(node.func)
        if not isinstance(function, Known):
            raise CannotCompile(f"{ast.unparse(node.func)} is not a function")
        if function.value is super and not node.args:
            owner, instance = (self._name(name(each)) for each in ("__class__", self._first()))
            assert isinstance(owner, Known) and isinstance(instance, Known)
            return Known(super(owner.value, instance.value), True)
        if function.value in (print, breakpoint):  # whatever it is given
            return self.call(function.value, [])
        named = {str(keyword.arg): self.visit(keyword.value) for keyword in node.keywords}
        return self.call(function.value, [self.visit(each) for each in node.args], named)

    def _first(self) -> str:
        return self.function.__code__.co_varnames[0]

    def _subscript(self, node: ast.Subscript) -> Argument:
        whole, index = self.visit(node.value), self.visit(node.slice)
        if isinstance(whole, Known):
            if isinstance(node.ctx, ast.Store):
                raise CannotCompile("that cannot change; keep what does in world.extras")
            if isinstance(whole.value, Staged):
                return self.call(cast(Any, whole.value).__getitem__, [index])
            if isinstance(index, Known):
                return Known(whole.value[index.value], whole.varies or index.varies)
        whole = alike(whole)
        is_literal = (
            isinstance(index, Known) and not index.varies and isinstance(node.ctx, ast.Load)
        )
        if self.is_users and not (is_literal and self.trusts_literals):
            return self._checked(node, self.emit(whole), self.emit(index))
        whole, at = self.emit(whole), self.emit(index)
        is_number = not isinstance(node.slice, ast.Slice | ast.Tuple)
        if isinstance(index, Known):
            is_number = index.varies and isinstance(index.value, int) and index.value >= 0
        # Swarm's own indices are never negative. An unsigned one needs no test for wrapping round.
        return ast.Subscript(
            whole, self.constants.call(np.uint64, at) if is_number else at, node.ctx
        )

    def _checked(self, node: ast.Subscript, whole: ast.expr, index: ast.expr) -> ast.expr:
        """A user's index is tested."""
        call = self.constants.call
        place = self.source.place(node.lineno).replace("{", "{{").replace("}", "}}")
        note = self.constants.tables.note(
            f"{place}: the index is {{:.0f}}, but the length {{:.0f}}"
        )
        code, arrays = self.constants.expression(note, True), name("_arrays")
        if isinstance(node.slice, ast.Slice):
            return ast.Subscript(whole, index, node.ctx)
        if not isinstance(index, ast.Tuple):
            if isinstance(node.ctx, ast.Load):
                found = call(checked_item, arrays, whole, index, code)
                return ast.Subscript(found, ast.Constant(0), node.ctx)
            return ast.Subscript(
                whole, call(checked, arrays, index, call(len, whole), code), node.ctx
            )
        shape = ast.Attribute(whole, "shape", ast.Load())
        for axis, written in enumerate(getattr(node.slice, "elts", index.elts)):
            if not isinstance(written, ast.Slice):
                length = ast.Subscript(shape, ast.Constant(axis), ast.Load())
                index.elts[axis] = call(checked, arrays, index.elts[axis], length, code)
        return ast.Subscript(whole, index, node.ctx)

    def _slice(self, node: ast.Slice) -> Argument:
        bounds = [
            self.visit(at or ast.Constant(None)) for at in (node.lower, node.upper, node.step)
        ]
        known = [bound for bound in bounds if isinstance(bound, Known)]
        if len(known) == len(bounds):
            return Known(slice(*(at.value for at in known)), any(at.varies for at in known))
        return self.constants.call(slice, *map(self.emit, bounds[: 3 if node.step else 2]))

    def _joinedstr(self, node: ast.JoinedStr) -> Argument:
        pieces = []
        for piece in node.values:
            value = self.visit(piece.value if isinstance(piece, ast.FormattedValue) else piece)
            if not isinstance(value, Known):
                raise CannotCompile("text cannot be put together during an episode")
            is_quoted = getattr(piece, "conversion", None) == ord("r")
            pieces.append(repr(value.value) if is_quoted else str(value.value))
        return Known("".join(pieces), True)

    def _ifexp(self, node: ast.IfExp) -> Argument:
        test = self.visit(node.test)
        if not isinstance(test, Known):
            return ast.IfExp(test, self.runtime(node.body), self.runtime(node.orelse))
        if not test.varies:
            return self.visit(node.body if test.value else node.orelse)
        # In the source's order, so that both settings of the option give the same code.
        if test.value:
            taken = self.visit(node.body)
            other = self.unless_it_fails(lambda: self.visit(node.orelse))
        else:
            other = self.unless_it_fails(lambda: self.visit(node.body))
            taken = self.visit(node.orelse)
        if isinstance(taken, Known) and (other is None or isinstance(other, Known)):
            return Known(taken.value, True)
        if other is None:
            return taken
        branches = map(self.emit, (taken, other) if test.value else (other, taken))
        return ast.IfExp(self.emit(Known(bool(test.value), True)), *branches)

    def unless_it_fails(self, translate: Callable[[], Any]) -> Any:
        """A branch that the options rule out is kept if it can be, for other options to use."""
        was_dead, self.is_dead = self.is_dead, True
        try:
            return translate()
        except Exception:
            return None
        finally:
            self.is_dead = was_dead

    def _operation(self, node: ast.expr) -> Argument:
        parts = [
            self.visit(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)
        ]
        known = [each for each in parts if isinstance(each, Known)]
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            return _identity(parts, isinstance(node.ops[0], ast.Is))
        if len(known) < len(parts):
            return _rebuilt(node, [self.emit(each) for each in parts])
        if isinstance(node, ast.Tuple):
            return Known(tuple(each.value for each in known), any(each.varies for each in known))
        values = {f"v{place}": each.value for place, each in enumerate(known)}
        expression = ast.Expression(_rebuilt(node, list(map(name, values))))
        value = eval(compile(ast.fix_missing_locations(expression), "", "eval"), values)
        return Known(value, any(each.varies for each in known))


_MATH = [member for member in vars(math).values() if callable(member)]


def _is_a_librarys(function: Function) -> bool:
    library = (function.__module__ or "").partition(".")[0]
    return library in ("numpy", "torch", "scipy", "random", "pdb")


def _identity(parts: list[Argument], wanted: bool) -> Known:
    known = [each.value for each in parts if isinstance(each, Known)]
    if not known:
        raise CannotCompile("to tell two bodies apart, compare their .index")
    return Known((len(known) == 2 and known[0] is known[1]) == wanted, False)


def _rebuilt(node: ast.expr, parts: list[ast.expr]) -> ast.expr:
    """The same operation on other operands."""
    match node:
        case ast.BinOp():
            return ast.BinOp(parts[0], node.op, parts[1])
        case ast.UnaryOp():
            return ast.UnaryOp(node.op, parts[0])
        case ast.BoolOp():
            return ast.BoolOp(node.op, parts)
        case ast.Compare():
            return ast.Compare(parts[0], node.ops, parts[1:])
    return ast.Tuple(parts, ast.Load())
