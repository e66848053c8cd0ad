"""Numba's compiler, without the work that our loops have no use for. That halves the first fit.

Numba optimises each function on its own, then as a module, and makes machine code of it. It does
so for each helper too, and all over again where the helper is inlined. Here a helper is only
translated, and a loop is optimised once, with its helpers in it.

This package uses private names of Numba's. tests/_runtime/test_pipeline.py fails if they move.
"""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import compiler, compiler_machinery, typed_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

from skl_svm._runtime.pipeline.functions import RULES, define
from skl_svm._runtime.pipeline.lowering import Lower

# These look for closures, `with` blocks and arithmetic on whole arrays.
_IDLE_PASSES = {"inline_closure_likes", "with_lifting", "nopython_rewrites"}


class _LoopCode(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout


class _HelperCode(_LoopCode):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "skl_svm_lowering", Lower


class Pipeline(compiler.CompilerBase):
    """The passes for a loop, or for a helper if `flags.no_compile` is set."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        code = _HelperCode if state.flags.no_compile else _LoopCode
        state.library = code(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = RULES
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        manager.passes = [
            (_Lowering if each is typed_passes.NativeLowering else each, description)
            for each, description in manager.passes
            if each.name() not in _IDLE_PASSES
        ]
        manager.finalize()
        return [manager]

    def compile_extra(self, func: Any) -> Any:
        # The collector would visit all of the process's objects several times meanwhile.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


def processor_features() -> list[str]:
    """Return the features that Numba compiles for, and files its cache under, as in "+avx2"."""
    *_, features = cpu_target.target_context.codegen().magic_tuple()
    return features.split(",")


def register_helper(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Let compiled code call `function`. Return what translates it, once for each list of types."""
    flags: Any = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, {"nopython": True, **options})
    flags.no_compile = flags.no_cpython_wrapper = True

    @cache
    def translated(*kinds: Any) -> Any:
        contexts = cpu_target.typing_context, cpu_target.target_context
        return compiler.compile_extra(
            *contexts, function, kinds, None, flags.copy(), {}, pipeline_class=Pipeline
        )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        helper = translated(*signature.args)
        context.add_linking_libs([helper.library])
        return context.call_internal(builder, helper.fndesc, signature, arguments)

    define(function, lambda *kinds: translated(*kinds).signature, emit)
    return translated
