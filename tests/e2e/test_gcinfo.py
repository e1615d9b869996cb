"""The GCInfo decoder on every method of each runtime's precompiled core library."""

import re
import struct
import subprocess

import harness

FORMAT_VERSION = {8: 2, 9: 3, 10: 4, 11: 5}
# A relative call, or an indirect one with each length of operand.
ENDS_IN_CALL = re.compile(
    rb"(\xe8.{4}|\xff"
    rb"([\x10-\x17\xd0-\xd7]|[\x14\x50-\x57].|\x54..|[\x15\x90-\x97].{4}|\x94.{5}))\Z",
    re.DOTALL)


def load(path):
    """The image as it lies in memory, and its runtime functions."""
    file = path.read_bytes()
    (header,) = struct.unpack_from("<I", file, 60)
    section_count, optional_size = struct.unpack_from("<H12xH", file, header + 6)
    image = bytearray(struct.unpack_from("<I", file, header + 80)[0])
    for index in range(section_count):
        address, size, position = struct.unpack_from(
            "<12xIII", file, header + 24 + optional_size + 40 * index)
        image[address:address + size] = file[position:position + size]
    table, size = struct.unpack_from("<II", file, header + 160)
    return image, list(struct.iter_unpack("<III", image[table:table + size // 12 * 12]))


def gcinfo_position(image, unwind_info):
    """It follows the unwind codes and the address of the personality routine."""
    return ((unwind_info + 4 + 2 * image[unwind_info + 2] + 3) & ~3) + 4


def test_lengths_match_the_code_and_safepoints_follow_calls(runtime, tmp_path):
    image, functions = load(runtime.framework / "System.Private.CoreLib.dll")
    (tmp_path / "image").write_bytes(image)
    command = [harness.BUILD / "tests/drivers/gcinfo_dump", "x86-64",
               str(FORMAT_VERSION[runtime.major]), tmp_path / "image"]
    methods = safepoints = method_end = 0
    ends = {end for _, end, _ in functions}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as dump:
        for start, _, unwind_info in functions:
            if start < method_end:
                continue  # a funclet
            print(gcinfo_position(image, unwind_info), file=dump.stdin, flush=True)
            length, *offsets = map(int, dump.stdout.readline().split())
            method_end = start + length
            assert method_end in ends
            for offset in offsets:
                assert ENDS_IN_CALL.search(image[start + offset - 7:start + offset]), hex(start)
            methods += 1
            safepoints += len(offsets)
    assert dump.returncode == 0
    assert methods > 0.9 * len(functions) and safepoints > methods
