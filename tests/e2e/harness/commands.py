"""Runs clrpeek, the test drivers and the ClrMD oracle. Arguments may be targets or paths."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Sequence

import cache
import csharp
import dotnet

from .schemas import parse_answer
from .target import TIMEOUT

BUILD = Path(os.environ.get("CLRPEEK_BUILD") or cache.CHECKOUT / "build").resolve()
CLRPEEK = BUILD / "clrpeek"

# A sanitizer's default exit code, 1, would pass for one of clrpeek's own errors.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")

Result = subprocess.CompletedProcess[str]
# The exit codes that a caller accepts.
Status = int | tuple[int, ...]


def run(*command: object, status: Status = 0, **options: Any) -> Result:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=TIMEOUT,
                            **options)
    accepted = status if isinstance(status, tuple) else (status,)
    assert result.returncode in accepted, (
        f"{' '.join(words)} exited with {result.returncode}, not {status}:\n{result.stderr}")
    return result


def clrpeek(*arguments: object, status: Status = 0, program: Sequence[object] = (CLRPEEK,),
            **options: Any) -> Result:
    """`program` is the command that starts clrpeek. JSON is checked against its schema."""
    result = run(*program, *arguments, status=status, **options)
    if "--json" in arguments and result.stdout:
        parse_answer(str(arguments[0]), result.stdout)
    return result


def clrpeek_json(*arguments: object, status: Status = 0, program: Sequence[object] = (CLRPEEK,),
                 **options: Any) -> Any:
    """The parsed answer, checked against what every command promises."""
    result = run(*program, *arguments, "--json", status=status, **options)
    answer = parse_answer(str(arguments[0]), result.stdout)
    if result.returncode in (0, 3):
        assert answer["complete"] is (result.returncode == 0)
    assert answer["complete"] or answer["warnings"], "a partial answer must say what is missing"
    return answer


def ps(**how: Any) -> Any:
    """The machine's processes by pid. A stalled one of another test makes the list partial."""
    answer = clrpeek_json("ps", status=(0, 3), **how)
    return {each["pid"]: each for each in answer["processes"]}


def ps_text(*options: object) -> str:
    return clrpeek("ps", *options, status=(0, 3)).stdout


def driver(name: str, *arguments: object, status: Status = 0, **options: Any) -> Result:
    """Runs a program of tests/drivers."""
    return run(BUILD / "tests/drivers" / name, *arguments, status=status, **options)


def oracle_command(command: str, target: object, *arguments: object) -> list[str]:
    words = [dotnet.LATEST.host, csharp.build(csharp.ORACLE), command, target, *arguments]
    return [str(word) for word in words]


def oracle(command: str, target: object, *arguments: object) -> Any:
    """ClrMD's answer, from one of the commands in tests/oracle."""
    # It ends before the JIT's profiling would pay.
    quick = os.environ | {"DOTNET_TieredPGO": "0"}
    return json.loads(run(*oracle_command(command, target, *arguments), env=quick).stdout)
