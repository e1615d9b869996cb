"""Starts real .NET programs, makes cores of them, and runs clrpeek and ClrMD on either."""

from dotnet import LATEST, NEWEST, OLDEST, RECENT, Runtime

from .commands import BUILD, CLRPEEK, clrpeek, clrpeek_json, driver, oracle, oracle_command
from .cores import CORE_KINDS, core_of, crash_core
from .monos import mono_program, start_mono
from .target import THOROUGH, Target, program, start, wait_until

__all__ = [
    "BUILD", "CLRPEEK", "CORE_KINDS", "LATEST", "NEWEST", "OLDEST", "RECENT", "Runtime",
    "THOROUGH", "Target",
    "clrpeek", "clrpeek_json", "core_of", "crash_core", "driver", "mono_program", "oracle",
    "oracle_command", "program", "start", "start_mono", "wait_until",
]
