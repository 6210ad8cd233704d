"""Masking takes linear time, also on text that is made to defeat its patterns."""

import base64
import json
import random
import sys
import time

from eval_regression.credentials import _places, _shapes

SIZE = 20_000
MOST_GROWTH = 20
"""For ten times the text. Quadratic time would give 100."""


def seconds(piece, size):
    text = (piece * (size // len(piece) + 1))[:size]
    times = []
    for _ in range(3):
        start = time.process_time()
        list(_places(text))
        times.append(time.process_time() - start)
    return min(times)


def main():
    event = {"type": "assistant", "text": "The task is done; see https://example.org.", "usage": {"input_tokens": 12}}
    usual = {"base64": base64.b64encode(random.Random(0).randbytes(10**6)).decode(), "a trace": json.dumps(event)}
    for name, piece in usual.items():
        small, large = (seconds(piece, size) for size in (80_000, 800_000))
        print(f"{name}: {small * 1000:.0f} ms for 80 KB, and {large / small:.1f} times that for 800 KB")
    starts = [start for shapes in _shapes() for group in shapes.values() for start, _ in group]
    starts.append("-----BEGIN PRIVATE KEY-----" + "A" * 20)
    pieces = [start + tail for start in starts for tail in ("", "-", "=", '="', "=1", ":")]
    # Only the slowest can be quadratic, and only they take long enough to be timed well.
    slowest = sorted(pieces, key=lambda piece: -seconds(piece, SIZE))[:10]
    growth, piece = max((seconds(piece, SIZE * 20) / seconds(piece, SIZE * 2), piece) for piece in slowest)
    print(f"The worst of {len(pieces)} repeated pieces is {piece!r}: {growth:.1f} times the time for 10 times the text")
    return growth > MOST_GROWTH


if __name__ == "__main__":
    sys.exit(main())
