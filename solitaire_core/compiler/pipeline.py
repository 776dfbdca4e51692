"""Spares Numba the work that it would repeat. That halves the first compile of `search`.

Its `register_jitable` compiles a function anew for each kind of caller. It also optimises each one and turns it into
machine code, though every caller then does both again. And it works out the type of every `+` afresh.
"""

import gc
from types import CodeType, SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.imputils import lower_constant
from numba.core.registry import CPUDispatcher
from numba.extending import models, register_model

from solitaire_core.types import Function

# These serve array expressions, which rules may not have, and inner functions, which few do.
_IDLE_PASSES = ("nopython_rewrites", "inline_closure_likes")


class _LeanCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (manager,) = super().define_pipelines()
        if not any(isinstance(each, CodeType) for each in self.state.func_id.code.co_consts):
            manager.passes = [each for each in manager.passes if each[0].name() not in _IDLE_PASSES]
        return [manager]


class KernelCompiler(_LeanCompiler):
    def compile_extra(self, function: Any) -> Any:
        """Numba holds its lock meanwhile, so nobody else's code is compiled with these changes."""
        find_type = types.Function.get_call_type
        found = dict[Any, Any]()
        collects = gc.isenabled()

        def recall_type(callee: Any, context: Any, args: Any, kws: Any) -> Any:
            if kws or not all(isinstance(each, types.Type) for each in args):
                return find_type(callee, context, args, kws)
            if (key := (callee, *args)) not in found:
                found[key] = find_type(callee, context, args, kws)
            return found[key]

        types.Function.get_call_type = recall_type
        gc.disable()  # Compiling makes millions of objects and keeps most, so collecting takes a tenth of its time.
        try:
            return super().compile_extra(function)
        finally:
            types.Function.get_call_type = find_type
            if collects:
                gc.enable()


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Once linked, Numba would write into the machine code, and there is none."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _LinkOnlyCompiler(_LeanCompiler):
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


class _RuleType(types.Dispatcher):  # type: ignore[misc]
    """One rule may be another's argument. Its type says all, so it needs no address, which would prevent caching."""


register_model(_RuleType)(models.OpaqueModel)
lower_constant(_RuleType)(lambda context, *_: context.get_dummy_value())


def link_into_callers(function: Function, **options: Any) -> None:
    """Let compiled code call `function`. From Python, it stays the plain function."""
    options |= {"nopython": True, "no_cpython_wrapper": True}
    dispatcher = _RuleDispatcher(function, {}, options, pipeline_class=_LinkOnlyCompiler)
    function._numba_type_ = _RuleType(dispatcher)  # type: ignore[attr-defined]
    function._dispatcher = dispatcher  # type: ignore[attr-defined]  # The type refers to it only weakly.
