"""On each SIGUSR1, builds objects for a second: one function keeps them, another drops them."""

import ctypes
import signal
import time

PR_SET_PTRACER = 0x59616D61
kept: list[tuple[object, ...] | None] = [None]


def keep_what_is_built() -> None:
    for number in range(3000):
        kept[0] = (kept[0], f"record {number}", [number])


def drop_what_is_built() -> int:
    return len([f"scrap {number}" for number in range(3000)])


ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(-1), 0, 0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
while signal.sigwait([signal.SIGUSR1]):
    for _ in range(50):
        keep_what_is_built()
        drop_what_is_built()
        time.sleep(0.02)
    print("done", flush=True)
