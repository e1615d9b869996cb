"""Running the hosts of tests/embed, and the profiler module, on a chosen Mono."""

import functools
import json
import os
from pathlib import Path
from typing import Any

import cache
import mono

from .commands import BUILD, Result, run

HOSTS = BUILD / "tests/embed"
POLICIES = ["preemptive", "hybrid", "coop"]
BOEHM = [mono.Mono(runtime.version, "boehm") for runtime in mono.VERSIONS if mono.BOEHM.exists]
# Mono copies and scans whole stacks, handles its own faults, and frees little when it ends.
SANITIZER = "exitcode=99:detect_leaks=0:replace_intrin=0:handle_segv=0:use_sigaltstack=0"


@functools.cache
def build_option(name: str) -> Any:
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    return next(option["value"] for option in options if option["name"] == name)


def is_sanitized() -> bool:
    return bool(build_option("b_sanitize") != "none")


def _link(library: Path, folder: Path) -> None:
    (folder / mono.LIBRARY).symlink_to(library)


@functools.cache
def _library_folder(runtime: mono.Mono) -> Path:
    """Holds that Mono's library, under the name that the hosts were linked with."""
    boehm = runtime.prefix / "lib/libmonoboehm-2.0.so.1"
    library = boehm if runtime.form == "boehm" else runtime.library
    name = f"{runtime.cpu}/mono/library-{runtime}-{runtime.prefix.parent.name}"
    return cache.entry(name, functools.partial(_link, library))


def environment(runtime: mono.Mono, policy: str | None = None, **more: str) -> dict[str, str]:
    return {**os.environ, **({"MONO_THREADS_SUSPEND": policy} if policy else {}),
            "LD_LIBRARY_PATH": f"{_library_folder(runtime)}:{BUILD / 'embed'}",
            "ASAN_OPTIONS": SANITIZER, "MONO_DEBUG": "no-gdb-backtrace",
            "MONO_CRASH_NOFILE": "1", "HOST_LIBRARIES": f"{runtime.prefix}/lib",
            "HOST_SETTINGS": "/etc" if runtime.version == "6.8" else f"{runtime.prefix}/etc",
            **more}


def host_command(host: str, case: str) -> list[str]:
    return [str(HOSTS / host), str(mono.build(mono.PROGRAMS / "hosted")), case]


def run_host(host: str, case: str, runtime: mono.Mono, policy: str | None = None,
             **more: str) -> Result:
    result = run(*host_command(host, case), env=environment(runtime, policy, **more), input="")
    assert result.stdout.endswith("ok\n"), result.stdout + result.stderr
    return result


def mono_command(runtime: mono.Mono) -> Path:
    """A `mono` that can load this build's profiler module."""
    return HOSTS / "mono" if is_sanitized() else runtime.program
