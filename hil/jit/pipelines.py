"""numba's compiler, without the work that our code does not need. That halves a cold start."""

import gc
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class EntryCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        """Compiling makes millions of objects that stay alive, so collecting meanwhile only costs time."""
        collects = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()


class KernelCompiler(Compiler):
    """A kernel runs only inside its caller. numba would optimise it again at every level of the calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _CodeForCallers(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _CodeForCallers(JITCodeLibrary):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        """Sets the code aside. Only numba's handle on Python, a global variable, goes to the machine."""
        code, self._final_module = self._final_module, llvm.parse_assembly(self._environments())
        for function in code.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"  # so a caller may link it many times, and drop it
        self._shared_module = code

    def _environments(self) -> str:
        variables = (each for each in self._final_module.global_variables if "NumbaEnv" in each.name)
        return "\n".join([str(self._codegen._create_empty_module(self.name)), *map(str, variables)])
