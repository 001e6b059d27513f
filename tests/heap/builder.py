"""`builder.py str|Point`: on each SIGUSR1, prints the time to build and drop a million of them."""

import ctypes
import signal
import sys
import time

PR_SET_PTRACER = 0x59616D61


class Point:
    def __init__(self, number: int) -> None:
        self.x = self.y = number


KIND = {"str": str, "Point": Point}[sys.argv[1]]


def build_and_drop() -> float:
    began = time.process_time()
    objects = [KIND(number) for number in range(1_000_000)]
    del objects
    return time.process_time() - began


ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(-1), 0, 0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
while signal.sigwait([signal.SIGUSR1]):
    print(sorted(build_and_drop() for _ in range(3))[1], flush=True)
