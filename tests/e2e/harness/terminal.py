"""Commands on a pseudo-terminal."""

import fcntl
import os
import select
import struct
import subprocess
import termios
from typing import Any, TypeVar

Self = TypeVar("Self", bound="Terminal")


class Terminal:
    """Runs a command with a controlling terminal of its own, and kills it when the block ends."""

    def __init__(self, *command: object, size: tuple[int, int] = (0, 0), **options: Any) -> None:
        self.master, self.slave = os.openpty()
        self.resize(*size)
        self.settings = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(["setsid", "--ctty", *map(str, command)], stdin=self.slave,
                                        stdout=self.slave, stderr=self.slave, **options)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def read(self, quiet_seconds: float = 0) -> bytes:
        """What the command writes until it has been quiet for that long."""
        output = b""
        while select.select([self.master], [], [], quiet_seconds)[0]:
            output += os.read(self.master, 1 << 16)
        return output
