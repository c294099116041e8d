"""The lock on a result file, with mocks of other hosts and of file systems that lack a shared `flock`."""

import contextlib
import errno
import fcntl
import multiprocessing
import socket
import threading
import time

import pytest
from support import SMALL_STUDY, run_study, wait_until

import gms_hpc
from gms_hpc.storage import lock


@pytest.fixture(params=["remote host", "local host without flock"])
def owner_host(request, monkeypatch):
    """The host of a lock's owner, in each case in which only the heartbeat shows whether it is alive."""
    monkeypatch.setattr(lock, "HEARTBEAT_TIMEOUT_SECONDS", 1.0)
    if request.param == "remote host":
        return "another-node"

    def reject_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", reject_flock)
    return socket.gethostname()


def test_a_lock_without_a_heartbeat_is_taken_over(tmp_path, owner_host):
    (tmp_path / "results.h5.lock").write_text(f"{owner_host} (process 1)\n0\n")
    assert gms_hpc.load(run_study(tmp_path, SMALL_STUDY)).done.all()


def test_a_lock_with_a_heartbeat_refuses_a_second_job(tmp_path, owner_host):
    lock_path = tmp_path / "results.h5.lock"
    lock_path.write_text(f"{owner_host} (process 1)\n0\n")
    stop_event = threading.Event()

    def send_heartbeats():
        with lock_path.open("a", buffering=1) as file:
            while not stop_event.wait(0.05):
                file.write("1\n")

    threading.Thread(target=send_heartbeats).start()
    try:
        with pytest.raises(gms_hpc.InputError, match=f"another job, on {owner_host}"):
            run_study(tmp_path, SMALL_STUDY)
    finally:
        stop_event.set()


def test_the_flock_of_a_dead_node_is_ignored_after_the_heartbeat_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_TIMEOUT_SECONDS", 0.5)
    with (tmp_path / "results.h5.lock").open("w") as lock_file:
        print("another-node (process 1)\n7", file=lock_file, flush=True)
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        assert gms_hpc.load(run_study(tmp_path, SMALL_STUDY)).done.all()


def contend_for_lock(result_path, host, barrier, owner_queue):
    """In a forked process, act as a job on `host` whose `flock` no other job sees."""
    socket.gethostname = lambda: host
    fcntl.flock = lambda *_: None
    lock.HEARTBEAT_TIMEOUT_SECONDS = 1.5
    barrier.wait()
    with contextlib.suppress(gms_hpc.InputError), lock.lock_result_file(result_path):
        owner_queue.put(host)
        time.sleep(1.6)


@pytest.mark.faults
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("has_stale_lock", [False, True])
def test_only_one_of_simultaneous_jobs_gets_the_lock_without_a_shared_flock(tmp_path, has_stale_lock):
    job_count = 6
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(job_count)
    owner_queue = context.SimpleQueue()
    if has_stale_lock:
        (tmp_path / "r.h5.lock").write_text("dead-node (process 1)\n0\n")
    jobs = [
        context.Process(target=contend_for_lock, args=(tmp_path / "r.h5", f"node{index}", barrier, owner_queue))
        for index in range(job_count)
    ]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert owner_queue.get().startswith("node")
    assert owner_queue.empty()


def test_a_job_stops_if_its_lock_is_taken_over(tmp_path, monkeypatch):
    lock_path = tmp_path / "results.h5.lock"

    def replace_lock():
        wait_until((tmp_path / "results.h5").exists)
        lock_path.unlink()
        lock_path.write_text("another-node (process 1)\n0\n")

    monkeypatch.setattr(lock, "HEARTBEAT_INTERVAL_SECONDS", 0.05)
    threading.Thread(target=replace_lock).start()
    with pytest.raises(gms_hpc.GmsError, match="another job took over"):
        run_study(tmp_path, SMALL_STUDY | {"replicates": 10**8})
    assert lock_path.exists()
