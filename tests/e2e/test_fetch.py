import os
import pty
import random
import signal
import time

import pytest
from support.cli import wait_until

FETCH = ("fetch", "stack.toml", "--no-base")


@pytest.fixture
def wheel(stackpin, index):
    name = index.add("alpha", files={"alpha.bin": random.Random(0).randbytes(400_000)})
    stackpin.write_stack(["alpha"])
    stackpin("lock", "stack.toml", "--no-audit")
    return name


def assert_fetched(stackpin):
    assert [path.name for path in stackpin.cached_wheels()] == [stackpin.pins("sha256")["alpha"]]
    assert stackpin.cached("partial") == []
    stackpin.assert_cache_is_sound()


@pytest.mark.usefixtures("wheel")
def test_after_a_fetch_a_build_needs_no_network_and_no_other_program(stackpin):
    stackpin("fetch", "stack.toml")
    assert_fetched(stackpin)
    stackpin("build", "stack.toml", env={"PATH": "/nonexistent", "STACKPIN_UV": "/nonexistent"})


def test_a_pin_does_not_take_a_local_version_that_came_later(stackpin, index, wheel):
    index.add("alpha", "1.0+cu128")
    stackpin(*FETCH)
    assert index.downloads == [(wheel, None)]


def test_a_dropped_connection_resumes(stackpin, index, wheel):
    index.faults[wheel] = [503, "drop", 429]
    stackpin(*FETCH)
    resumed = f"bytes={len(index.files[wheel]) // 2}-"
    assert [span for _, span in index.downloads] == [None, None, resumed, resumed]
    assert_fetched(stackpin)


def test_a_server_without_ranges_is_read_from_the_start(stackpin, index, wheel):
    index.honours_ranges = False
    index.faults[wheel] = ["drop"]
    stackpin(*FETCH)
    assert_fetched(stackpin)


@pytest.mark.parametrize("size", [1000, 900_000])
@pytest.mark.usefixtures("wheel")
def test_a_bad_partial_file_is_thrown_away(stackpin, size):
    partial = stackpin.cache / "v1/partial" / stackpin.pins("sha256")["alpha"]
    partial.parent.mkdir(parents=True)
    partial.write_bytes(b"x" * size)
    stackpin(*FETCH)
    assert_fetched(stackpin)


def test_a_corrupt_download_never_enters_the_cache(stackpin, index, wheel):
    index.faults[wheel] = ["corrupt", "corrupt"]
    error = stackpin("build", "stack.toml", status=3).stderr
    assert f"the download of {wheel} is corrupt" in error
    assert stackpin.pins("sha256")["alpha"] in error
    assert stackpin.cached_wheels() == stackpin.cached("partial") == []
    stackpin("build", "stack.toml")
    assert_fetched(stackpin)


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (500, 5)])
def test_retries_end(stackpin, index, wheel, status, tries):
    index.faults[wheel] = [status] * 9
    assert f"HTTP status {status}" in stackpin(*FETCH, status=3).stderr
    assert len(index.downloads) == tries


def test_an_index_that_lost_the_version_says_so(stackpin, index, wheel):
    del index.files[wheel]
    assert "the index lacks a locked version" in stackpin(*FETCH, status=3).stderr


def test_ctrl_c_keeps_what_arrived(stackpin, index, wheel):
    index.faults[wheel] = ["stall"]
    half = len(index.files[wheel]) // 2
    process = stackpin.start(*FETCH)
    assert index.stalled.wait(60)
    wait_until(lambda: stackpin.cached("partial")[0].stat().st_size == half)
    # Twice, as timeout delivers it.
    process.send_signal(signal.SIGINT)
    time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    assert "error: interrupted" in process.communicate()[1]
    assert process.returncode == 130
    stackpin(*FETCH)
    assert index.downloads[-1] == (wheel, f"bytes={half}-")
    assert_fetched(stackpin)


def test_runs_at_the_same_time_download_once(stackpin, index, wheel):
    index.faults[wheel] = [503]
    processes = [stackpin.start(*FETCH) for _ in range(4)]
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 4
    assert len(index.downloads) == 2
    assert_fetched(stackpin)


def test_a_terminal_gets_bars_and_a_log_does_not(stackpin, index, wheel):
    index.faults[wheel] = [503]
    terminal, theirs = pty.openpty()
    stackpin(*FETCH, stderr=theirs, env={"TERM": "xterm"})
    assert b"downloading                    [" in os.read(terminal, 65536)
    stackpin.cached_wheels()[0].unlink()
    index.faults[wheel] = [503]
    assert "[" not in stackpin(*FETCH).stderr


@pytest.mark.usefixtures("wheel")
def test_a_wheel_that_was_damaged_in_the_cache_is_fetched_again(stackpin):
    stackpin(*FETCH)
    (cached,) = stackpin.cached_wheels()
    cached.write_bytes(bytes(cached.stat().st_size))
    stackpin(*FETCH)
    assert_fetched(stackpin)


def test_ci_gets_no_bars_even_on_a_terminal(stackpin, index, wheel):
    index.faults[wheel] = [503]
    terminal, theirs = pty.openpty()
    stackpin(*FETCH, stderr=theirs, env={"TERM": "xterm", "CI": "true"})
    shown = os.read(terminal, 65536)
    assert b"fetching" in shown
    assert b"[" not in shown
