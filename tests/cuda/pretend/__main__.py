import os
import sys

import pytest

from tests.cuda.pretend import hooks, install

if reason := hooks.why_unavailable():
    sys.exit(reason)
os.environ.setdefault("OMP_NUM_THREADS", "1")
install()
sys.exit(pytest.main(["-m", "cuda", *sys.argv[1:]]))
