"""Writes a pprof file of one sample with addresses but no names, as other profilers do.

bare_pprof.py PATH BUILD_ID START END FILE_OFFSET ADDRESS
"""

import sys


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        varint(tag << 3) + varint(value)
        if isinstance(value, int)
        else varint(tag << 3 | 2) + varint(len(value)) + value
        for tag, value in fields
    )


start, end, offset, address = (int(word, 0) for word in sys.argv[3:])
strings = ["", "samples", "count", *sys.argv[1:3]]
sys.stdout.buffer.write(
    message(
        (1, message((1, 1), (2, 2))),
        (2, message((1, 1), (2, 1))),
        (3, message((1, 1), (2, start), (3, end), (4, offset), (5, 3), (6, 4))),
        (4, message((1, 1), (2, 1), (3, address))),
        *((6, text.encode()) for text in strings),
    )
)
