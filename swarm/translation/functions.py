"""Translating a function over one world into a device function.

numba compiles neither `self` nor names such as `world.bodies("prey")`, and would take a new
compilation for every value of an option. So Python first works out all that is known before an
episode: options, properties, names, and which method is meant. What is left is a function of
`(_arrays, _at, ...)`, whose constants lie in the tables of `_arrays` from `_at` on.
"""

import ast
import functools
import hashlib
import inspect
from dataclasses import dataclass, field
from typing import Any

from swarm.backend.kernel import Function, device
from swarm.core.errors import UsageError
from swarm.translation.constants import Constants, Known, Staged, Tables, alike, name
from swarm.translation.expressions import Argument, Expressions
from swarm.translation.faults import refuse
from swarm.translation.source import CannotCompile, NeedsPython, Source, source_of

_FUNCTIONS: dict[tuple[str, str, int], Function] = {}  # equal code is compiled once


@dataclass
class Translator:
    tables: Tables
    fields: tuple[str, ...]  # of a body
    # A tuple of unlike values can be indexed only by a literal, which then cannot be checked.
    trusts_literals: bool = False
    users_sources: list[Source] = field(default_factory=list)  # of the functions met so far
    _calling: list[Function] = field(default_factory=list)

    def translate(self, function: Function, *known: Any) -> tuple[Function, list[float]]:
        """The device function for `function(*known)`, and its constants."""
        if inspect.ismethod(function):
            return self.translate(function.__func__, function.__self__, *known)
        translation = _Translation(self, function, [Known(value, True) for value in known], {})
        return translation.define(translation.body()), translation.constants.values


class _Translation:
    """One function, for one place where it is called."""

    def __init__(
        self, translator: Translator, function: Function, arguments: list[Argument],
        named: dict[str, Argument],
    ) -> None:  # fmt: skip
        self.translator, self.function, self.source = translator, function, source_of(function)
        self.constants = Constants(translator.tables)
        self.expressions = Expressions(
            function, self.source, self.constants, translator.fields, self._inline
        )
        self.expressions.trusts_literals = translator.trusts_literals
        if self.expressions.is_users:
            translator.users_sources.append(self.source)
        signature = _signature(function)
        try:
            given = signature.bind(*arguments, **named).arguments
        except TypeError as error:
            raise CannotCompile(f"{function.__name__}() is called wrongly: {error}") from None
        self.parameters: dict[str, Argument] = {}  # those that are left to run
        for label, parameter in signature.parameters.items():
            value = given.get(label, Known(parameter.default, False))
            if isinstance(value, Known) and not self.source.assignments[label]:
                self.expressions.known[label] = value
            else:
                self.parameters[label] = value

    def body(self) -> list[ast.stmt]:
        calling = self.translator._calling
        if self.function in calling:
            raise CannotCompile(f"{self.function.__name__} calls itself; use a loop")
        calling.append(self.function)
        try:
            return self._block(self.source.definition.body)
        finally:
            calling.pop()

    def define(self, body: list[ast.stmt]) -> Function:
        """The line numbers stay the user's, for numba to name."""
        first_line = self.source.definition.lineno
        header = f"def f({', '.join(['_arrays', '_at', *self.parameters])}):"
        module = ast.parse("\n    ".join([header, *self.constants.loads, "pass"]))
        definition: Any = module.body[0]
        for node in ast.walk(definition):
            vars(node).update(
                lineno=first_line, end_lineno=first_line, col_offset=0, end_col_offset=0
            )
        definition.body += body
        digest = hashlib.sha256(ast.dump(definition).encode()).hexdigest()[:12]
        definition.name = label = f"{self.function.__name__}_{digest}"
        key = label, self.source.file, first_line
        if key not in _FUNCTIONS:
            names: dict[str, Any] = self.constants.globals | {"__name__": __name__}
            exec(compile(ast.fix_missing_locations(module), self.source.file, "exec"), names)
            vars(names[label])["is_translated"] = True
            _FUNCTIONS[key] = device(names[label])
        return _FUNCTIONS[key]

    def _inline(
        self, function: Function, arguments: list[Argument], named: dict[str, Argument]
    ) -> Argument:
        callee = _Translation(self.translator, function, arguments, named)
        callee.expressions.is_dead = self.expressions.is_dead
        statements = [each for each in callee.source.definition.body if not _is_text(each)]
        if not statements:
            return Known(None, False)
        body = callee.body()
        returns = (node for each in body for node in ast.walk(each) if isinstance(node, ast.Return))
        has_value = {node.value is not None for node in returns}
        has_value |= set() if _always_returns(body) else {False}
        if len(has_value) > 1:
            raise CannotCompile(f"{function.__name__} must return a value always, or never")
        translated = callee.define(body)
        at = self.constants.include(callee.constants.values)
        rest = map(self.expressions.emit, callee.parameters.values())
        call = self.constants.call(translated, name("_arrays"), at, *rest)
        return ast.Subscript(call, ast.Constant(0), ast.Load()) if True in has_value else call

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        translated: list[ast.stmt] = []
        for place, statement in enumerate(statements):
            if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return):
                # What follows an early return is a branch too, which the options may rule out.
                rest = [*statement.orelse, *statements[place + 1 :]]
                whole = ast.If(statement.test, statement.body, rest)
                return translated + self._statement(ast.copy_location(whole, statement))
            translated += self._statement(statement)
        return translated

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        try:
            method = getattr(self, f"_{type(node).__name__.lower()}", None)
            if not method:
                raise CannotCompile(f"compiled code cannot have `{ast.unparse(node).split()[0]}`")
            statements: list[ast.stmt] = method(node)
        except NeedsPython:
            raise
        except Exception as error:
            if getattr(error, "place", "") or not self.expressions.is_users:
                raise
            is_ours = isinstance(error, CannotCompile | UsageError)
            fault = CannotCompile(str(error) if is_ours else f"{type(error).__name__}: {error}")
            fault.place = self.source.place(node.lineno)
            raise fault from error
        for statement in statements:
            if not hasattr(statement, "lineno"):
                ast.copy_location(statement, node)
        return statements

    def _pass(self, node: ast.stmt) -> list[ast.stmt]:
        return [type(node)()]

    _break = _continue = _pass

    def _expr(self, node: ast.Expr) -> list[ast.stmt]:
        return _for_its_effect(self.expressions.visit(node.value))

    def _return(self, node: ast.Return) -> list[ast.stmt]:
        """A value travels in a tuple, since numba would not let a function return a bare array."""
        value = self.expressions.visit(node.value or ast.Constant(None))
        if isinstance(value, Known) and value.value is None:
            return [ast.Return(None)]
        return [ast.Return(ast.Tuple([self.expressions.emit(value)], ast.Load()))]

    def _assert(self, node: ast.Assert) -> list[ast.stmt]:
        place = self.source.place(node.lineno).replace("{", "{{").replace("}", "}}")
        code = Known(self.translator.tables.note(f"{place}: the assertion failed"), True)
        fault = self.constants.call(refuse, name("_arrays"), self.expressions.emit(code))
        fault.args += [ast.Constant(0) for _ in range(4)]
        return [ast.If(self.expressions.runtime(node.test), [ast.Pass()], [ast.Expr(fault)])]

    def _assign(self, node: ast.Assign) -> list[ast.stmt]:
        value = self.expressions.visit(node.value)
        if len(node.targets) == 1:
            return self._assign_to(node.targets[0], value)
        if isinstance(value, Known):
            return [each for target in node.targets for each in self._assign_to(target, value)]
        kept = self._assign_to(ast.Name("_value", ast.Store()), value)
        return kept + [each for to in node.targets for each in self._assign_to(to, name("_value"))]

    def _annassign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        return (
            self._assign_to(node.target, self.expressions.visit(node.value)) if node.value else []
        )

    def _augassign(self, node: ast.AugAssign) -> list[ast.stmt]:
        if self._item_of_staged(node.target):
            assert isinstance(node.target, ast.Subscript)
            old = ast.Subscript(node.target.value, node.target.slice, ast.Load())
            new = self.expressions.visit(ast.BinOp(old, node.op, node.value))
            return self._assign_to(node.target, new)
        target: Any = self._target(node.target)
        return [ast.AugAssign(target, node.op, self.expressions.runtime(node.value))]

    def _assign_to(self, target: ast.expr, value: Argument) -> list[ast.stmt]:
        if isinstance(target, ast.Name) and isinstance(value, Known):
            if self.source.assignments[target.id] == 1 and target.id not in self.parameters:
                self.expressions.known[target.id] = value
                return []
        elif isinstance(target, ast.Tuple) and isinstance(value, Known):
            pairs = zip(target.elts, value.value, strict=True)
            return [s for to, item in pairs for s in self._assign_to(to, Known(item, value.varies))]
        elif isinstance(target, ast.Tuple) and any(map(self._item_of_staged, target.elts)):
            labels = [f"_item{place}" for place in range(len(target.elts))]
            items = ast.Tuple([ast.Name(label, ast.Store()) for label in labels], ast.Store())
            rest = map(self._assign_to, target.elts, map(name, labels))
            return [ast.Assign([items], value), *(each for block in rest for each in block)]
        elif item := self._item_of_staged(target):
            owner, key = item
            return _for_its_effect(self.expressions.call(owner.__setitem__, [key, value]))
        return [ast.Assign([self._target(target)], self.expressions.emit(value))]

    def _item_of_staged(self, target: ast.expr) -> tuple[Any, Argument] | None:
        """The owner and the key, for a target such as `world.metrics["success"]`."""
        if isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name | ast.Attribute):
            owner = self.expressions.visit(target.value)
            if isinstance(owner, Known) and isinstance(owner.value, Staged):
                return owner.value, self.expressions.visit(target.slice)
        return None

    def _target(self, target: ast.expr) -> ast.expr:
        if isinstance(target, ast.Name):
            self.expressions.known.pop(target.id, None)
            return ast.Name(target.id, ast.Store())
        if isinstance(target, ast.Tuple):
            return ast.Tuple(list(map(self._target, target.elts)), ast.Store())
        return self.expressions.runtime(target)

    def _if(self, node: ast.If) -> list[ast.stmt]:
        test = self.expressions.visit(node.test)
        if not isinstance(test, Known):
            return [ast.If(test, self._block(node.body) or [ast.Pass()], self._block(node.orelse))]
        is_true = bool(test.value)
        other: list[ast.stmt] | None = None

        def translate_other() -> list[ast.stmt]:
            return self._block(node.orelse if is_true else node.body)

        # In the source's order, so that both settings of the option give the same code.
        if test.varies and not is_true:
            other = self.expressions.unless_it_fails(translate_other)
        taken = self._block(node.body if is_true else node.orelse)
        if test.varies and is_true:
            other = self.expressions.unless_it_fails(translate_other)
        if other is None:
            return taken
        body, orelse = (taken, other) if is_true else (other, taken)
        return [ast.If(self.expressions.emit(Known(is_true, True)), body or [ast.Pass()], orelse)]

    def _while(self, node: ast.While) -> list[ast.stmt]:
        test = self.expressions.runtime(node.test)
        return [ast.While(test, self._block(node.body) or [ast.Pass()], self._block(node.orelse))]

    def _for(self, node: ast.For) -> list[ast.stmt]:
        items = self.expressions.visit(node.iter)
        if isinstance(items, Known) and _holds_names(items.value):
            return self._unrolled(node, items)
        iterable, target = self.expressions.emit(alike(items)), self._target(node.target)
        body = self._block(node.body) or [ast.Pass()]
        return [ast.For(target, iterable, body, self._block(node.orelse))]

    def _unrolled(self, node: ast.For, items: Known) -> list[ast.stmt]:
        """A loop over names, such as those of the teams, is written out for each."""
        if not isinstance(node.target, ast.Name) or node.orelse:
            raise CannotCompile("a loop over names takes one name at a time")
        statements: list[ast.stmt] = []
        for item in items.value:
            self.expressions.known[node.target.id] = Known(item, items.varies)
            statements += self._block(node.body)
        if any(map(_leaves_loop, statements)):
            raise CannotCompile("a loop over names cannot have break or continue; use if")
        return statements


_signature = functools.lru_cache(1024)(inspect.signature)


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _always_returns(body: list[ast.stmt]) -> bool:
    match body[-1:]:
        case [ast.Return() | ast.While(test=ast.Constant(value=True))]:
            return True
        case [ast.If() as branches]:
            return _always_returns(branches.body) and _always_returns(branches.orelse)
    return False


def _for_its_effect(value: Argument) -> list[ast.stmt]:
    return [] if isinstance(value, Known) else [ast.Expr(value)]


def _holds_names(items: Any) -> bool:
    is_collection = isinstance(items, tuple | list | dict)
    return is_collection and all(isinstance(item, str) for item in items)


def _leaves_loop(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return any(map(_leaves_loop, [*statement.body, *statement.orelse]))
    return isinstance(statement, ast.Break | ast.Continue)
