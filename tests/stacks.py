#!/usr/bin/env python3
"""Prints made-up folded stacks, all distinct, shaped like a large program's: stacks.py COUNT."""

import random
import sys
from collections.abc import Iterator

FUNCTION_COUNT = 20_000
WORDS = "parse read write index query plan cache hash merge scan lock page node token frame batch".split()


def stacks(seed: int = 1, short_names: bool = False) -> Iterator[str]:
    """Yields lines without end. Each stack leaves an earlier one somewhere and goes its own way."""
    chance = random.Random(seed)
    names = [
        f"{number:x}_" if short_names else "{}::{}_{}_{number}".format(*chance.choices(WORDS, k=3), number=number)
        for number in range(FUNCTION_COUNT)
    ]
    known = [("_start", "main")]
    seen: set[int] = set()
    while True:
        earlier = chance.choice(known)
        kept = max(2, min(len(earlier), 60) - int(chance.expovariate(0.25)))
        stack = earlier[:kept] + tuple(chance.choices(names, k=chance.randint(1, 16)))
        text = ";".join(stack)
        if hash(text) in seen:
            continue
        seen.add(hash(text))
        if len(known) < 100_000:
            known.append(stack)
        yield f"{text} {int(chance.paretovariate(1.3))}\n"


if __name__ == "__main__":
    sys.stdout.writelines(line for _, line in zip(range(int(sys.argv[1])), stacks()))
