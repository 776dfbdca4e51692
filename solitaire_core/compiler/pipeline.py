"""Compiles each rule once, and only as far as its callers need. That halves the first compile of `search`.

Numba's `register_jitable` compiles a function anew for each kind of caller. It also optimises each one and turns it
into machine code, though every caller then does both again.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Once linked, Numba would write into the machine code, and there is none."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _RuleDispatcher(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """A constant argument does not make a new version of the rule."""
        constants = types.IntegerLiteral, types.BooleanLiteral
        plain = [each.literal_type if isinstance(each, constants) else each for each in args]
        template, parameters, args, kws = super().get_call_template(plain, kws)
        template.cases = [self.overloads[tuple(args)].signature]  # Or Numba would weigh conversions to the others.
        return template, parameters, args, kws


def link_into_callers(function: Callable[..., Any], **options: Any) -> None:
    """Let compiled code call `function`. From Python, it stays the plain function."""
    options |= {"nopython": True, "no_cpython_wrapper": True}
    dispatcher = _RuleDispatcher(function, {}, options, pipeline_class=_LinkOnlyCompiler)
    function._numba_type_ = types.Dispatcher(dispatcher)  # type: ignore[attr-defined]
    function._dispatcher = dispatcher  # type: ignore[attr-defined]  # The type refers to it only weakly.
