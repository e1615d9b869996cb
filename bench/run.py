"""run.py [NAME...]: runs the benchmarks whose names start with a NAME, or all of them."""

import importlib
import sys
from pathlib import Path

import cache
import measure


def main(*prefixes: str) -> int:
    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        importlib.import_module(path.stem)
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in measure.BENCHMARKS):
            sys.exit(f"No benchmark '{prefix}'. There are: {', '.join(measure.BENCHMARKS)}")
    for name, function in measure.BENCHMARKS.items():
        if name.startswith(prefixes or ""):
            print(f"{name}: {function.__doc__}", flush=True)
            function()
    if measure.missed:
        print("Goals missed:", "; ".join(measure.missed))
    return 1 if measure.missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except cache.SetupError as error:
        sys.exit(str(error))
