"""soak.py SECONDS [SAMPLER_OPTION...]: a long run with --every must keep memory and descriptors flat.

The target churns threads, processes, libraries and JIT code.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARY_CHURN = """
import _ctypes, ctypes, ctypes.util, itertools, threading, time
def use(name):
    library = ctypes.CDLL(name)
    sum(range(100000))
    _ctypes.dlclose(library._handle)
for name in itertools.cycle(["libelf.so.1", "libjansson.so.4", "libunwind.so.8", "liblzma.so.5"]):
    threading.Thread(target=use, args=[name]).start()
    time.sleep(0.02)
"""


def usage(pid: int) -> tuple[float, int]:
    """Resident megabytes, and open descriptors."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 1e6, len(os.listdir(f"/proc/{pid}/fd"))


def main(folder: str) -> bool:
    seconds = float(sys.argv[1])
    script = 'python3 -c "$0" & exec node --perf-basic-prof "$1"'
    target = subprocess.Popen(["sh", "-c", script, LIBRARY_CHURN, HERE / "churn.js"], cwd=folder, stdout=subprocess.PIPE, process_group=0)
    try:
        assert target.stdout and target.stdout.readline()
        command = ["sampler", "attach", str(target.pid), "-s", "--every", "5", "-o", f"{folder}/%n.pb.gz", *sys.argv[2:]]
        with subprocess.Popen(command) as sampler:
            readings = []
            for _ in range(100):
                time.sleep(seconds / 100)
                readings.append(usage(sampler.pid))
            sampler.terminate()
    finally:
        os.killpg(target.pid, 9)
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    quarters = [[statistics.median(values) for values in zip(*readings[start : start + 25])] for start in range(0, 100, 25)]
    for number, (megabytes, descriptors) in enumerate(quarters, 1):
        print(f"quarter {number}: {megabytes:.1f} MB, {descriptors:.0f} descriptors")
    return sampler.returncode == 0 and all(last <= 1.1 * second for second, last in zip(quarters[1], quarters[3]))


with tempfile.TemporaryDirectory() as scratch:
    sys.exit(not main(scratch))
