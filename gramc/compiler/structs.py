"""The runtime's structs, filled from arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Fields = dict[str, NDArray[Any] | int | float]


class Struct:
    """A C struct that keeps alive the arrays that it points to."""

    def __init__(self, ffi: Any, name: str, fields: Fields, **pointers: Any) -> None:
        self.pointer = ffi.new(f"{name} *")
        self._owned: list[object] = [pointers, fields]
        for key, value in (fields | pointers).items():
            if isinstance(value, np.ndarray):
                array = value if value.flags.c_contiguous else np.ascontiguousarray(value)
                self.keep(array)
                value = ffi.cast("void *", array.ctypes.data)
            setattr(self.pointer, key, value)

    def keep(self, value: object) -> None:
        self._owned.append(value)


class Loaded(NamedTuple):
    """A task's driver, and a plan whose kernels are compiled and loaded."""

    driver: Any
    plan: Struct
