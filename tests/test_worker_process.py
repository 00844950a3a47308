"""Worker processes: calls, the watchdog, and what ends them."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from lookalike.worker_process import Worker, WorkerLost, heartbeat


@pytest.fixture
def worker():
    with closing(Worker(__name__, {"GREETING": "hello"})) as started:
        started.call(os.getpid)  # So that no timeout includes its start.
        yield started


def print_and_return(value):
    print("from Python", flush=True)
    os.write(1, b"from C\n")
    return value


def work_for(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        heartbeat()
        time.sleep(0.01)
    return "finished"


def log(message):
    logging.getLogger("lookalike").warning(message)


def interrupt_parent():
    os.kill(os.getppid(), signal.SIGUSR1)
    time.sleep(3600)


def test_calls_run_in_one_other_process_with_its_environment(worker):
    assert worker.call(os.getpid) == worker.call(os.getpid) != os.getpid()
    assert worker.call(os.getenv, "GREETING") == "hello"


def test_what_a_call_prints_does_not_reach_the_replies(worker):
    assert [worker.call(print_and_return, value) for value in (1, "heartbeat")] == [1, "heartbeat"]


def test_a_crash_is_named_with_its_status(worker):
    with pytest.raises(WorkerLost, match="crashed with status 7"):
        worker.call(sys.exit, 7)
    assert not worker.is_running


def test_a_call_without_heartbeats_is_stopped(worker):
    with pytest.raises(WorkerLost, match="hung for 1 s"):
        worker.call(time.sleep, 3600, timeout=1)
    assert not worker.is_running


def test_heartbeats_let_a_call_outlast_the_timeout(worker):
    assert worker.call(work_for, 3, timeout=2) == "finished"


def test_another_thread_can_stop_a_call(worker):
    threading.Timer(0.1, worker.kill).start()
    with pytest.raises(WorkerLost):
        worker.call(time.sleep, 3600)


def test_ctrl_c_is_left_to_the_parent(worker):
    assert worker.call(signal.getsignal, signal.SIGINT) == signal.SIG_IGN


@pytest.mark.skipif(os.name != "posix", reason="needs SIGUSR1")
def test_an_interrupted_call_leaves_no_reply_for_the_next(worker):
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            worker.call(interrupt_parent)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert not worker.is_running


def test_workers_that_share_a_log_say_each_thing_once(caplog):
    logged = set()
    for messages in ("ab", "bc"):
        with closing(Worker(__name__, {}, logged)) as worker:
            for message in messages:
                worker.call(log, message)
    assert caplog.record_tuples == [("lookalike", logging.WARNING, message) for message in "abc"]


def test_a_busy_worker_ends_with_its_parent_whose_script_it_never_ran(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys\n"
        "from lookalike.worker_process import Worker\n"
        "print('script', file=sys.stderr)\n"
        "Worker('time', {}).call(exec, 'import time; print(\"busy\", flush=True); time.sleep(100)')"
    )
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stderr=subprocess.PIPE, text=True
    ) as parent:
        try:
            assert [parent.stderr.readline(), parent.stderr.readline()] == ["script\n", "busy\n"]
        finally:
            parent.kill()
        # The worker shares the pipe, which closes only when it has ended too.
        assert parent.communicate(timeout=60)[1] == ""
