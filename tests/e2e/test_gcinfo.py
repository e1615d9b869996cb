"""The GCInfo decoder on every method of each runtime's precompiled core library."""

import re
import struct
import subprocess

import harness
from cpus import ARM64, X86_64

FORMAT_VERSION = {8: 2, 9: 3, 10: 4, 11: 5}
# A relative call, or an indirect one with each length of operand.
X86_64_CALL = re.compile(
    rb"(\xe8.{4}|\xff"
    rb"([\x10-\x17\xd0-\xd7]|[\x14\x50-\x57].|\x54..|[\x15\x90-\x97].{4}|\x94.{5}))\Z",
    re.DOTALL)
# bl or blr; or br, since .NET 8 lists tail calls too.
ARM64_CALL = re.compile(rb"(...[\x94-\x97]|.[\x00-\x03][\x1f\x3f]\xd6)\Z", re.DOTALL)
ENDS_IN_CALL = {X86_64: X86_64_CALL, ARM64: ARM64_CALL}


def load(path):
    """The image as it lies in memory, and the table of its runtime functions."""
    file = path.read_bytes()
    (header,) = struct.unpack_from("<I", file, 60)
    section_count, optional_size = struct.unpack_from("<H12xH", file, header + 6)
    image = bytearray(struct.unpack_from("<I", file, header + 80)[0])
    for index in range(section_count):
        address, size, position = struct.unpack_from(
            "<12xIII", file, header + 24 + optional_size + 40 * index)
        image[address:address + size] = file[position:position + size]
    table, size = struct.unpack_from("<II", file, header + 160)
    return image, image[table:table + size]


def x86_64_functions(image, table):
    """The start, end and GCInfo of each, which follows the unwind codes and the address of the
    personality routine."""
    for start, end, unwind_info in struct.iter_unpack("<III", table[:len(table) // 12 * 12]):
        yield start, end, ((unwind_info + 4 + 2 * image[unwind_info + 2] + 3) & ~3) + 4


def arm64_functions(image, table):
    for start, unwind_info in struct.iter_unpack("<II", table[:len(table) // 8 * 8]):
        header, extension = struct.unpack_from("<II", image, unwind_info)
        words, epilogues, codes = 1, header >> 22 & 31, header >> 27
        if not epilogues and not codes:
            words, epilogues, codes = 2, extension & 0xffff, extension >> 16 & 0xff
        words += codes + (0 if header >> 21 & 1 else epilogues)
        yield start, start + 4 * (header & 0x3ffff), unwind_info + 4 * words + 4


def test_lengths_match_the_code_and_safepoints_follow_calls(runtime, tmp_path):
    image, table = load(runtime.framework / "System.Private.CoreLib.dll")
    functions = list({X86_64: x86_64_functions, ARM64: arm64_functions}[runtime.cpu](image, table))
    (tmp_path / "image").write_bytes(image)
    command = [harness.BUILD / "tests/drivers/gcinfo_dump", runtime.cpu.name,
               str(FORMAT_VERSION[runtime.major]), tmp_path / "image"]
    methods = safepoints = method_end = 0
    ends = {end for _, end, _ in functions}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as dump:
        for start, _, gcinfo in functions:
            if start < method_end:
                continue  # a funclet
            print(gcinfo, file=dump.stdin, flush=True)
            length, *offsets = map(int, dump.stdout.readline().split())
            method_end = start + length
            assert method_end in ends
            for offset in offsets:
                before = image[start + offset - 7:start + offset]
                assert ENDS_IN_CALL[runtime.cpu].search(before), hex(start)
            methods += 1
            safepoints += len(offsets)
    assert dump.returncode == 0
    assert methods > 0.9 * len(functions) and safepoints > methods
