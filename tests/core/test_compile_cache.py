"""The cache of compiled code."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from perceptron_lab.core.table import Table
print(Table(np.ones((1, 2, 3)), [0, 1], 2, True).squared_norms)
"""


def assert_script_succeeds(**environment):
    command = [sys.executable, "-c", SCRIPT]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True)
    assert (result.stdout, result.stderr) == (b"[4. 4.]\n", b"")


@pytest.mark.slow
def test_corrupt_or_unwritable_cache_is_recompiled(tmp_path):
    assert_script_succeeds(NUMBA_CACHE_DIR=str(tmp_path))
    (file,) = tmp_path.rglob("*.compiled")
    content = file.read_bytes()
    for corrupt in (content[:100], content[:2000] + bytes(500) + content[2500:]):
        file.write_bytes(corrupt)
        assert_script_succeeds(NUMBA_CACHE_DIR=str(tmp_path))
        assert file.read_bytes() != corrupt
    assert_script_succeeds(
        NUMBA_CACHE_DIR=str(file / "x"), NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator"
    )
