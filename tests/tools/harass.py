"""harass.py kill|suspend TIMES PID: kills or suspends a busy sampler at random moments.

Fails if that leaves a thread of the target stopped or traced.
"""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path


def start_sampler(pid: int) -> subprocess.Popen[bytes]:
    command = ["sampler", "attach", str(pid), "-q", "-r", "1000000", "--max-overhead", "100"]
    # In a process group of its own, so that SIGTSTP stops it.
    sampler = subprocess.Popen(command, stdout=subprocess.DEVNULL, process_group=0)
    while len(os.listdir(f"/proc/{sampler.pid}/task")) < 3:
        assert sampler.poll() is None, "the sampler ended"
        time.sleep(0.0002)
    return sampler


def assert_free(pid: int) -> None:
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        fields = dict(line.split(":\t", 1) for line in status.read_text().splitlines())
        assert fields["State"][0] in "RSD" and fields["TracerPid"] == "0", fields


def main() -> None:
    action, times, pid = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    moments = random.Random(1)
    sampler = start_sampler(pid)
    try:
        for _ in range(times):
            time.sleep(moments.uniform(0, 0.004))
            if action == "kill":
                sampler.kill()
                sampler.wait()
                assert_free(pid)
                sampler = start_sampler(pid)
            else:
                sampler.send_signal(signal.SIGTSTP)
                assert os.WIFSTOPPED(os.waitpid(sampler.pid, os.WUNTRACED)[1])
                assert_free(pid)
                sampler.send_signal(signal.SIGCONT)
        sampler.terminate()
        assert sampler.wait() == 0
    finally:
        sampler.kill()


main()
