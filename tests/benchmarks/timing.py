"""Timing one thing against another, in a repository made for it."""

import subprocess
import time


def fastest(action, repeats=3, clock=time.perf_counter):
    """The fastest of a few runs is the least disturbed."""
    times = []
    for _ in range(repeats):
        start = clock()
        action()
        times.append(clock() - start)
    return min(times)


def command(*words, cwd):
    return lambda: subprocess.run(words, cwd=cwd, check=True, capture_output=True)


def report(rows):
    """Each row is a name, a ratio and the most that it may be. Returns the exit code."""
    missed = False
    for name, ratio, most in rows:
        missed |= ratio > most
        print(f"{name}: {ratio:.2f} (at most {most:g}){'' if ratio <= most else ' MISSED'}", flush=True)
    return int(missed)
