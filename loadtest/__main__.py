"""`python -m loadtest [NAME ...]` runs the named benchmarks, or all of them."""

import argparse

from loadtest import drills, learning, memory, speed
from loadtest.results import show

BENCHMARKS = {"speed": speed.run, "learning": learning.run, "drills": drills.run, "memory": memory.run}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m loadtest")
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--rounds", type=int, default=3, help="how many runs or seeds each figure rests on")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    for name in arguments.names or BENCHMARKS:
        show(name, BENCHMARKS[name](arguments.rounds))
