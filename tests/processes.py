"""Running the installed commands as real processes."""

import subprocess
import sys
import time
from pathlib import Path


def start(program, *arguments, **options):
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finish(program, *arguments, **options):
    """Its stdout; it must succeed."""
    process = start(program, *arguments, **options)
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors[-3000:]
    return output


def wait_until(condition, process, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, process.communicate()[1][-3000:]
        assert time.monotonic() < deadline
        time.sleep(0.005)
