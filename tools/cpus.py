"""The CPUs that the tools build for and the tests run on, by the names that each tool has."""

import platform
from dataclasses import dataclass


@dataclass(frozen=True)
class Cpu:
    name: str  # clrpeek's
    machine: str  # the kernel's, and that of GNU, Meson and QEMU
    debian: str
    dotnet: str
    loader: str  # glibc's
    futex_call: int

    def __str__(self) -> str:
        return self.name

    @property
    def rid(self) -> str:
        """.NET's runtime identifier."""
        return f"linux-{self.dotnet}"

    @property
    def triplet(self) -> str:
        return f"{self.machine}-linux-gnu"

    def tool(self, name: str) -> str:
        """The gcc, g++ or program of binutils that runs here and works for this CPU."""
        return name if self == HOST else f"{self.triplet}-{name}"


X86_64 = Cpu("x86-64", "x86_64", "amd64", "x64", "ld-linux-x86-64.so.2", futex_call=202)
ARM64 = Cpu("arm64", "aarch64", "arm64", "arm64", "ld-linux-aarch64.so.1", futex_call=98)
BY_NAME = {each.name: each for each in (X86_64, ARM64)}
HOST = {each.machine: each for each in BY_NAME.values()}[platform.machine()]
