"""demo.py CLRPEEK: starts a program that hangs, and shows what clrpeek says of it.

It needs only Python's standard library and tools/. The program runs on .NET if an SDK can be had,
and otherwise on Mono, which Debian has.
"""

import subprocess
import sys
from pathlib import Path

import cache
import csharp
import dotnet
import mono
from targets import Target, wait_until

SHOP = cache.CHECKOUT / "examples/shop"
COMPLETE, FINDING = 0, 4


def shop_command() -> list[str | Path]:
    if dotnet.find_sdk():
        return [dotnet.LATEST.host, csharp.build(SHOP)]
    print(f"There is no .NET SDK {dotnet.SDK_MAJOR} on PATH, so the sample runs on Mono.",
          flush=True)
    if subprocess.run([cache.CHECKOUT / "tools/packages.sh", "install", "demo-mono"]).returncode:
        raise cache.SetupError("Install Mono or the .NET SDK, and run `make demo` again.")
    return ["mono", mono.build(SHOP)]


def show(*command: str) -> int:
    print("\n$", *command, flush=True)
    return subprocess.run(command).returncode


def main(clrpeek: str) -> int:
    with Target(shop_command()) as shop:
        def has_an_answer() -> bool:
            shop.wait_parked()
            quiet = subprocess.run([clrpeek, "threads", str(shop)], capture_output=True)
            return quiet.returncode != COMPLETE

        # A thread spins and naps for a while before it blocks on a lock.
        shop.wait_ready()
        wait_until(has_an_answer, "the sample's threads block")
        print(f"\nexamples/shop hangs, as process {shop}.")
        report = [clrpeek, "report", str(shop)]
        # The second prints only the verdict, so that is what stays on the screen.
        statuses = [show(*report), show(*report, "--html", f"{Path(clrpeek).parent}/demo.html")]
    return 0 if statuses == [FINDING, FINDING] else 1


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except cache.SetupError as error:
        sys.exit(str(error))
