"""What the engines that run on their caller's thread share: plans that are loaded once."""

import threading
from collections.abc import Callable, Sequence

from gramc.compiler.cache import default_cache
from gramc.compiler.plan import Fields, Loaded, Struct
from gramc.compiler.shapes import Shape
from gramc.compiler.targets import Target, Task, instruction_set, load


class Compiled:
    """Calls run on the calling thread, with the interpreter's lock released."""

    def __init__(self, instructions: str | None) -> None:
        self.instructions, self.ffi = instruction_set(instructions), default_cache().ffi
        self._loaded: dict[Target, Loaded] = {}
        self._loading = threading.Lock()

    def loaded(
        self, target: Target, task: Task, shapes: Sequence[Shape], fields: Callable[[], Fields]
    ) -> Loaded:
        """Return a task's driver, and its struct with the kernels of `shapes` in their order."""
        with self._loading:
            if target not in self._loaded:
                driver, kernels = load(target, task, shapes)
                table = self.ffi.new("gramc_kernel[]", [kernels[shape] for shape in shapes])
                struct = Struct(self.ffi, f"gramc_{task}", fields(), kernels=table)
                self._loaded[target] = Loaded(driver, struct)
        return self._loaded[target]
