"""Each in a process of its own, because the settings of the heap cannot be taken back."""

import subprocess
import sys

from enose_daemon.cli import heap

START = """
import threading, psutil
from enose_daemon.cli import heap

kept = []

def job():
    '''Needs 50 MiB for a moment, and keeps a little.'''
    blocks = [b"x" * 2**16 for _ in range(800)]
    kept.append(blocks[-1])

def resident():
    return psutil.Process().memory_info().rss >> 20

heap.use_one()
before = resident()
"""


def mib_grown(script):
    return int(subprocess.check_output([sys.executable, "-c", f"{START}{script}\nprint(resident() - before)"]))


def test_threads_that_take_turns_share_one_heap(need):
    need(heap.GLIBC, "the C library is not glibc")
    in_turns = """
from concurrent.futures import ThreadPoolExecutor
threads = [ThreadPoolExecutor(1) for _ in range(4)]
for thread in threads:
    thread.submit(job).result()
"""
    assert mib_grown(in_turns) < 75


def test_what_a_large_job_has_freed_goes_back_to_the_system(need):
    need(heap.GLIBC, "the C library is not glibc")
    assert mib_grown("job()") > 40
    assert mib_grown("job(); heap.trim()") < 10
