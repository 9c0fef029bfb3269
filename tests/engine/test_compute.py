import subprocess
import sys

import pytest

from fleetlens import progress
from fleetlens.compute import limit_threads, map_chunks, map_threads


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_nested_maps_keep_their_order(threads):
    with limit_threads(threads):
        result = map_threads(lambda n: map_chunks(lambda chunk: chunk.stop, n, 4), range(12))
    assert result == [[min(start + 4, n) for start in range(0, n, 4)] for n in range(12)]


def test_an_error_on_any_thread_reaches_the_caller():
    with limit_threads(4), pytest.raises(ZeroDivisionError):
        map_threads(lambda n: 1 / (n - 50), range(100))


def test_a_watcher_can_cancel_between_items():
    done = []

    def stop_halfway(stage, fraction):
        if fraction >= 0.5:
            raise progress.Cancelled

    with progress.watch(stop_halfway), pytest.raises(progress.Cancelled):
        map_threads(done.append, range(100), "Counting")
    assert max(done) < 50


def test_a_cached_kernel_follows_a_change_to_one_that_it_imports(tmp_path):
    head = "from fleetlens.compute import kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{head}from inner import inner\n@kernel\ndef outer(): return inner()\n"
    )
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(f"{head}@kernel\ndef inner(): return {value}\n")
        command = [sys.executable, "-c", "from outer import outer; print(outer())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == value
