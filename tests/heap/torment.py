"""Loops that are too long for a shell. The target answers SIGUSR1 with `done`.

torment.py kill-fresh TARGET...   kills the sampler after each step in turn, on a new target each time
torment.py kill-same TARGET...    the same after every third step, on one target
torment.py cycle COUNT TARGET...  attaches and detaches COUNT times
"""

import contextlib
import itertools
import os
import re
import select
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TOOLS = Path(os.environ["HEAP"])
SLOWDOWN = int(os.environ.get("SAMPLER_SLOWDOWN", "1"))  # See helpers.bash.
Target = subprocess.Popen[bytes]


def expect(target: Target, answer: bytes) -> None:
    assert target.stdout
    assert select.select([target.stdout], [], [], 30)[0], "the target has stalled"
    assert target.stdout.readline().strip() == answer, f"the target ended with {target.wait(30)}"


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[Target]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as target:
        try:
            expect(target, b"ready")
            yield target
            target.terminate()
            print(target.communicate(timeout=30)[0].decode(), end="")
            assert target.returncode == 0
        finally:
            target.kill()


def assert_goes_on(target: Target) -> None:
    target.send_signal(signal.SIGUSR1)
    expect(target, b"done")


def attach(target: Target, sample_bytes: str, *prefix: str | Path) -> int:
    """With `1G` next to nothing is sampled, so no time goes into naming."""
    command = [*prefix, "sampler", "attach", str(target.pid), "--mode", "heap", "-d", "2ms", "-q"]
    done = subprocess.run([*command, "--sample-bytes", sample_bytes], capture_output=True, text=True)
    assert done.returncode in (0, 2 if prefix else 0), done.stderr
    return done.returncode


def agent_mappings(target: Target) -> list[str]:
    """Checks that the target is clean, and returns what stays in it."""
    changed = subprocess.check_output([TOOLS / "code_changes", str(target.pid)])
    assert int(changed) == 0, "its code has changed"
    mappings = Path(f"/proc/{target.pid}/smaps").read_text()
    data = [each for each in re.split(r"\n(?=[0-9a-f]+-)", mappings) if re.search("VmFlags:.* wf", each)]
    assert len(data) == 1, f"{len(data)} agents"
    # A thread that was inside the agent at the detach may touch a page or two.
    assert int(re.findall(r"Rss: +(\d+)", data[0])[0]) <= 512, data[0]
    return re.findall(r"^\S+ r-xp 0+ 00:00 0 *$", mappings, re.MULTILINE)


def kill_at_each_step(command: list[str], fresh: bool) -> None:
    with contextlib.ExitStack() as targets:
        for step in itertools.count(1, SLOWDOWN * (1 if fresh else 3)):
            if fresh or step == 1:
                targets.close()
                target = targets.enter_context(running(command))
            try:
                killed = attach(target, "auto", TOOLS / "kill_at", str(step)) == 0
                assert_goes_on(target)
                attach(target, "1G")
                assert_goes_on(target)
                agent_mappings(target)
            except AssertionError:
                print(f"at step {step}")
                raise
            if not killed:
                print(f"steps: {step}")
                return


def cycle(count: int, command: list[str]) -> None:
    with running(command) as target:
        attach(target, "auto")
        first = agent_mappings(target)
        for number in range(count):
            attach(target, {0: "1", 10: "auto"}.get(number % 20, "1G"))
        assert_goes_on(target)
        assert agent_mappings(target) == first


if sys.argv[1] == "cycle":
    cycle(int(sys.argv[2]), sys.argv[3:])
else:
    kill_at_each_step(sys.argv[2:], sys.argv[1] == "kill-fresh")
