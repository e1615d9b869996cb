"""Fetches ittapi, for the profiler module's VTune events, and prints where it is."""

import sys
from pathlib import Path

import cache


def prefix() -> Path:
    found = cache.conda_environment("ittapi-static", "ittapi-static")
    if not found:
        raise cache.SetupError("ittapi comes from conda-forge: install micromamba")
    return found


if __name__ == "__main__":
    try:
        print(prefix())
    except cache.SetupError as error:
        sys.exit(str(error))
