"""Fails unless `go tool pprof` and `sampler report` agree: pprof_agrees.py FILE VALUE [OPTION...]."""

import json
import re
import subprocess
import sys
from collections import Counter

path, value, *report_options = sys.argv[1:]


def ours(format: str) -> str:
    return subprocess.check_output(["sampler", "report", path, "--value", value, "-f", format, *report_options], text=True)


def theirs(report: str) -> str:
    unit = {"cpu": "ns", "wall": "ns", "alloc_space": "B", "inuse_space": "B"}.get(value, "minimum")
    options = [report, f"-sample_index={value}", f"-unit={unit}", "-nodefraction=0"]
    text = subprocess.check_output(["go", "tool", "pprof", *options, path], text=True, stderr=subprocess.DEVNULL)
    return re.sub(r" \((partial-)?inline\)$", "", text, flags=re.M)


def our_stacks() -> Counter[tuple[str, ...]]:
    file = json.loads(ours("speedscope"))
    names, profile = [frame["name"] for frame in file["shared"]["frames"]], file["profiles"][0]
    return Counter({tuple(names[i] for i in stack): weight for stack, weight in zip(profile["samples"], profile["weights"])})


def their_stacks() -> Counter[tuple[str, ...]]:
    stacks: Counter[tuple[str, ...]] = Counter()
    for trace in re.split(r"^-+\+-+\n", theirs("-traces"), flags=re.M)[1:-1]:
        found = re.search(r"^ *(\d+)(?:ns|B)?   (.*)", trace, flags=re.M | re.S)
        assert found, trace
        stacks[tuple(line.strip() for line in reversed(found[2].splitlines()))] += int(found[1])
    return +stacks


def our_table() -> dict[str, tuple[str, str]]:
    rows = re.findall(r" ([\d.]+)% .* ([\d.]+)%  (.*)", ours("text").split(" function\n")[1])
    return {name: (flat, cumulative) for flat, cumulative, name in rows}


def their_table(total: int) -> dict[str, tuple[str, str]]:
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)", theirs("-top"), flags=re.M)
    return {name: (f"{100 * int(flat) / total:.2f}", f"{100 * int(cum) / total:.2f}") for flat, cum, name in rows if int(cum)}


stacks, expected = our_stacks(), their_stacks()
assert stacks and stacks == expected, (stacks - expected, expected - stacks)
table, expected_table = our_table(), their_table(stacks.total())
assert table == expected_table, set(table.items()) ^ set(expected_table.items())
