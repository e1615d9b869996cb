"""Asks libmono itself, which is loaded into a process of its own: this file, run as a script."""

import ctypes
import json
import os
import subprocess
import sys
from collections import defaultdict
from ctypes import c_char_p, c_int, c_long, c_void_p
from pathlib import Path
from typing import Any

METHOD_TABLE = 6
SHARE_MODE_GSHAREDVT = 1
ERROR_SIZE = 256


def ask(prefix: Path, question: str, *arguments: object) -> Any:
    """Calls the method `question` of a Host for the Mono that is installed in `prefix`."""
    request = json.dumps([str(prefix), question, arguments], default=str)
    answer = subprocess.run([sys.executable, "-I", __file__], input=request, text=True, check=True,
                            stdout=subprocess.PIPE, timeout=120,
                            env={**os.environ, "MONO_THREADS_SUSPEND": "preemptive"})
    return json.loads(answer.stdout)


class CallInfo(ctypes.Structure):
    """GSharedVtCallInfo, up to its map."""

    _fields_ = [("addr", c_void_p), *((name, c_int) for name in (
        "ret_marshal", "vret_arg_reg", "vret_slot", "stack_usage", "map_count", "vcall_offset",
        "calli", "gsharedvt_in"))]


class Host:
    def __init__(self, prefix: str):
        self.path = f"{prefix}/lib/libmonosgen-2.0.so.1"
        self.library = ctypes.CDLL(self.path, ctypes.RTLD_GLOBAL)
        self.locals: dict[str, Any] = {}
        self.call("mono_set_dirs", f"{prefix}/lib", f"{prefix}/etc")
        self.call("mono_config_parse", 0)
        self.domain = self.call("mono_jit_init_version", "oracle", "v4.0.30319")

    def call(self, name: str, *arguments: Any, returns: Any = c_void_p) -> Any:
        function = self.locals.get(name) or getattr(self.library, name)
        function.restype = returns
        return function(*(each.encode() if isinstance(each, str) else
                          c_long(each) if isinstance(each, int) else each for each in arguments))

    def text(self, name: str, *arguments: Any) -> str:
        return bytes(self.call(name, *arguments, returns=c_char_p)).decode()

    def find_locals(self, *names: str) -> None:
        listing = subprocess.check_output(["nm", "--defined-only", self.path], text=True)
        offsets = {name: int(offset, 16)
                   for offset, _, name in map(str.split, listing.splitlines())}
        known = ctypes.cast(self.library.mono_jit_init_version, c_void_p).value or 0
        for name in names:
            address = known - offsets["mono_jit_init_version"] + offsets[name]
            self.locals[name] = ctypes.CFUNCTYPE(c_void_p)(address)

    def core_methods(self) -> dict[int, int]:
        image = self.call("mono_get_corlib")
        count = self.call("mono_image_get_table_rows", image, METHOD_TABLE, returns=c_int)
        first = METHOD_TABLE << 24 | 1
        return {token: self.call("mono_get_method", image, token, 0)
                for token in range(first, first + count)}

    def signatures(self) -> list[list[str]]:
        """Of every method of mscorlib, with and without namespaces."""
        return [[self.text("mono_signature_get_desc", self.call("mono_method_signature", method),
                           namespaces) for namespaces in (1, 0)]
                for method in self.core_methods().values()]

    def matches(self, patterns: list[list[str]]) -> list[list[int] | None]:
        """For each pattern and a method's name, which of mscorlib's methods of that name match."""
        by_name = defaultdict(list)
        for token, method in self.core_methods().items():
            by_name[self.text("mono_method_get_name", method)].append((token, c_void_p(method)))
        full_match = self.library.mono_method_desc_full_match
        answers: list[list[int] | None] = []
        for pattern, name in patterns:
            both = [c_void_p(self.call("mono_method_desc_new", pattern, flag)) for flag in (0, 1)]
            answers.append([token for token, method in by_name[name]
                            if full_match(both[0], method) or full_match(both[1], method)]
                           if both[0] else None)
        return answers

    def transition(self, ordinary: int, gsharedvt: int, inward: bool) -> dict[str, Any]:
        address = self.call("mono_arch_get_gsharedvt_call_info", 0, ordinary, gsharedvt, inward,
                            -1, 0)
        info = CallInfo.from_address(address)
        slots = (ctypes.c_uint * (2 * info.map_count)).from_address(address + ctypes.sizeof(info))
        names = ("ret_marshal", "vret_arg_reg", "vret_slot", "stack_usage")
        return {"map": list(slots), **{name: getattr(info, name) for name in names}}

    def transitions(self, program: str, cases: list[str]) -> list[list[dict[str, Any]]]:
        """Into and out of gsharedvt code, for cases of tests/programs/mono/calls."""
        self.find_locals("mono_arch_get_gsharedvt_call_info", "mini_get_shared_method_full")
        image = self.call("mono_assembly_get_image",
                          self.call("mono_domain_assembly_open", self.domain, program))
        owner = self.call("mono_class_from_name", image, "Calls", "Program")
        handle_of = self.call("mono_class_get_method_from_name", owner, "HandleOf", 1)
        answers = []
        for case in cases:
            line = c_void_p(self.call("mono_string_new", self.domain, case))
            box = self.call("mono_runtime_invoke", handle_of, 0, ctypes.byref(line), 0)
            method = c_void_p.from_address(self.call("mono_object_unbox", box)).value
            shared = self.call("mini_get_shared_method_full", method, SHARE_MODE_GSHAREDVT,
                               ctypes.create_string_buffer(ERROR_SIZE))
            ordinary, gsharedvt = (self.call("mono_method_signature", each)
                                   for each in (method, shared))
            answers.append([self.transition(ordinary, gsharedvt, way) for way in (True, False)])
        return answers


if __name__ == "__main__":
    mono_prefix, asked, given = json.load(sys.stdin)
    print(json.dumps(getattr(Host(mono_prefix), asked)(*given)), flush=True)
    os._exit(0)
