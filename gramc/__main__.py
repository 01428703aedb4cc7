"""The `gramc` command."""

import gc
import os


def main() -> None:
    # gramc has threads of its own, and starting those of BLAS only costs time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Grammars are many small objects with no cycles, which the collector would keep rescanning.
    gc.set_threshold(1_000_000)
    from gramc.cli import run

    run()


if __name__ == "__main__":
    main()
