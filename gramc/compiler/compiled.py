"""What the engines share: plans that are loaded once."""

import threading
from collections.abc import Callable, Hashable, Sequence

from gramc.compiler.cache import default_cache
from gramc.compiler.shapes import Shape
from gramc.compiler.structs import Fields, Loaded, Struct
from gramc.compiler.targets import Target, Task, instruction_set, load

MAX_LENGTH = 100_000  # of a sequence that is parsed whole

_STRUCTS = {"blocks": "gramc_blocks", "scan": "gramc_scan"}


class Compiled:
    def __init__(self, instructions: str | None) -> None:
        self.instructions, self.ffi = instruction_set(instructions), default_cache().ffi
        self._loaded: dict[Hashable, Loaded] = {}
        self._loading = threading.Lock()

    def loaded(
        self,
        target: Target,
        task: Task,
        shapes: Sequence[Shape],
        fields: Callable[[], Fields],
        variant: Hashable = None,
    ) -> Loaded:
        """Return a task's driver, and its struct with the kernels of `shapes` in their order."""
        with self._loading:
            if (key := (target, task, variant)) not in self._loaded:
                driver, kernels = load(target, task, shapes)
                table = self.ffi.new("gramc_kernel[]", [kernels[shape] for shape in shapes])
                struct = Struct(self.ffi, _STRUCTS.get(task, "gramc_plan"), fields(), kernels=table)
                self._loaded[key] = Loaded(driver, struct)
        return self._loaded[key]
