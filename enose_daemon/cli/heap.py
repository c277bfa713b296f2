"""Keeping the daemon's resident memory close to what it uses. With another C library than glibc, this does nothing."""

import ctypes
import platform

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# mallopt(3), as numbered in malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
# Measuring leaves about 10 MiB free, which the next run uses again.
MOST_FREE_BYTES = 32 * 2**20


class MallInfo(ctypes.Structure):
    """mallinfo(3). `fordblks` is the free bytes in the heap."""

    _fields_ = (("before", ctypes.c_uint * 8), ("fordblks", ctypes.c_uint), ("keepcost", ctypes.c_uint))


def use_one() -> None:
    """Call it before any thread starts.

    glibc gives each thread a heap of its own, which stays about as large as the largest job that the thread has done.
    Any request thread may be the next to calibrate, so memory would rise for weeks. Python's lock lets few threads
    allocate at once, so one heap is enough. Large blocks stay out of it, and go back to the system when they are freed.
    """
    if GLIBC:
        GLIBC.mallopt(M_ARENA_MAX, 1)
        GLIBC.mallopt(M_MMAP_THRESHOLD, 2**20)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 4 * 2**20)


def trim() -> None:
    """Give back what a large job has freed. By itself the heap only shrinks from its top, which one block can hold."""
    if GLIBC:
        GLIBC.mallinfo.restype = MallInfo
        if GLIBC.mallinfo().fordblks > MOST_FREE_BYTES:
            GLIBC.malloc_trim(0)
