"""Runs tests/programs/mono/deployed as services are run, and checks what is known about it."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import mono
import publish
from dotnet import LATEST

from .commands import CLRPEEK, clrpeek_json
from .frames import Json, frame_of
from .monos import ENVIRONMENT, STACK_BYTES
from .target import Target

# No account has these ids.
OWNER, STRANGER = 54321, 54322
PAGES = 321
DEADLOCK = 4


def as_user(uid: int) -> list[str]:
    """Goes before a command. It then has no capabilities."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--pdeathsig=keep"]


@contextlib.contextmanager
def public_folder() -> Iterator[Path]:
    """Any user may work here, and run the copy of clrpeek that it holds."""
    with tempfile.TemporaryDirectory(prefix="clrpeek-public-") as folder:
        os.chmod(folder, 0o777)
        shutil.copy(CLRPEEK, folder)
        yield Path(folder)


def install(kind: str, folder: Path, seen_as: Path | None = None) -> list[object]:
    """Copies the program with a "coreclr" or "mono" runtime of its own. Gives the command."""
    home = seen_as or folder
    if kind == "coreclr":
        shutil.copytree(publish.self_contained(LATEST).parent, folder)
        command: list[object] = [home / "deployed"]
    else:
        shutil.copytree(mono.build(publish.PROGRAM, "pdb").parent, folder)
        for file in mono.DEBIAN.program, mono.FRAMEWORK / "mscorlib.dll":
            shutil.copy(file, folder)
        command = ["env", f"MONO_PATH={home}", "prlimit", f"--stack={STACK_BYTES}",
                   home / "mono-sgen", "--debug", home / "deployed.exe"]
    for path in folder, *folder.iterdir():
        path.chmod(0o755)
    return command


@contextlib.contextmanager
def serve(command: Sequence[object], env: Mapping[str, str] | None = None,
          forks: bool = False) -> Iterator[Target]:
    """If the command `forks`, the target stands for its child."""
    # The target may be unable to write to its folder, and has no need of the sockets there.
    with Target(command, {**ENVIRONMENT, "DOTNET_EnableDiagnostics": "0", **(env or {})}) as target:
        target.wait_ready()
        if forks:
            target.pid = int(Path(f"/proc/{target}/task/{target}/children").read_text())
        target.wait_parked()
        yield target


def threads_by_name(answer: Json, target: Target) -> dict[str, Json]:
    """The answer's threads, found by the ids that they gave for themselves."""
    by_own_id = {each.get("namespace_tid", each["tid"]): each for each in answer["threads"]}
    return {own["name"]: by_own_id[own["tid"]] for own in target.info["threads"]}


def own_frames(answer: Json, target: Target) -> dict[str, list[Json]]:
    """Those of the program's threads, which stay put. The runtime's own may wake."""
    return {name: thread["frames"] for name, thread in threads_by_name(answer, target).items()}


def assert_own_stacks(answer: Json, target: Target, lines: bool = True) -> None:
    """Compares the answer of `stack` with the program's own StackTrace."""
    threads = threads_by_name(answer, target)
    assert all(thread["complete"] for thread in answer["threads"])
    assert frame_of(threads["paused"], "Deployed.Program.Pause()")
    (own,) = (each["frames"][:2] for each in target.info["threads"] if each["name"] == "carrier")
    assert [frame["name"] for frame in own] == ["Visit", "Carry"]
    for theirs in own:
        ours = frame_of(threads["carrier"], f".{theirs['name']}(")
        expected = (theirs["file"], theirs["line"]) if lines else (None, None)
        assert theirs["line"] and (ours.get("file"), ours.get("line")) == expected


def assert_known_answers(source: object, target: Target, lines: bool = True,
                         more: Sequence[object] = (), **options: Any) -> Json:
    """Asks `source`, which is the target or its core, all that the program's own code settles.
    Gives the answer of `stack`."""
    def ask(command: str, *operands: str, status: int = 0) -> Any:
        return clrpeek_json(command, source, *operands, *more, status=status, **options)

    stacks: Json = ask("stack")
    assert_own_stacks(stacks, target, lines)
    tids = {name: each["tid"] for name, each in threads_by_name(stacks, target).items()}

    (deadlock,) = ask("threads", status=DEADLOCK)["deadlocks"]
    assert set(deadlock) == {tids["checkout"], tids["restock"]}

    types = ask("heap")["types"]
    assert [each["count"] for each in types if each["name"] == "Store.Page"] == [PAGES]

    roots = ask("roots")["roots"]
    assert {root["tid"] for root in roots
            if root.get("type") == "Deployed.Parcel"} == {tids["carrier"]}
    assert [root["type"] for root in roots
            if root.get("name") == "Deployed.Program.shelf"] == ["Store.Shelf"]

    path = ask("why", "Store.Page")["paths"][0]
    assert path["steps"][-1]["type"] == "Store.Page"
    assert "Store.Page[]" in [step["type"] for step in path["steps"]]

    verdicts = ask("report", status=DEADLOCK)["verdicts"]
    assert verdicts[0]["kind"] == "deadlock"
    return stacks
