"""Busy in outer, middle and inner."""


def inner(x: int) -> int:
    for i in range(2000):
        x = (x * 31 + i) & 0xFFFFFF
    return x


def middle(x: int) -> int:
    return inner(x) + 1


def outer(x: int) -> int:
    return middle(x) + 1


print("ready", flush=True)
while True:
    outer(1)
