"""A pretend CUDA card for a machine with no GPU: real values, CUDA's rules, and graph replay.

    python -m tests.cuda.pretend [PYTEST ARGUMENTS]      # Runs the tests marked `cuda` on it.

- `hooks.py` makes torch's C++ side accept tensors on `cuda:0`.
- `card.py` has those tensors. Each wraps a CPU tensor that does the arithmetic.
- `rules.py` refuses what CUDA refuses.
- `graph.py` captures and replays.
- `runtime.py` answers for `torch.cuda`.

It says nothing about kernels, cuDNN, NCCL, stream order or speed. It relies on torch's private APIs, so it runs only on
the versions in `hooks.KNOWN_TORCH_VERSIONS`.
"""

from tests.cuda.pretend import hooks


def install(major=8, gigabytes=16):
    """Give this process a card of compute capability `major`. Call it once, before torch is imported."""
    library = hooks.load()
    from tests.cuda.pretend import runtime

    library.lend_guard()
    runtime.install(major, gigabytes)
