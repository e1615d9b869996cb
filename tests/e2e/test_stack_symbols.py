"""Where `stack` finds PDBs and a core's files, and which ones it refuses."""

import shutil

import pytest

from harness import LATEST, clrpeek_json, core_of, program, start
from harness.frames import frame_of, parked


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """A running copy of the program, deployed without its PDB to a path with awkward characters."""
    folder = tmp_path_factory.mktemp("deployed") / "my äpp"
    shutil.copytree(program("stacks").parent, folder)
    (folder / "stacks.pdb").unlink()
    with start(folder / "stacks.dll", LATEST) as target:
        yield folder, target


def cold_frame(answer, target):
    return frame_of(parked(answer, target)["tier0"], "Stacks.Tiers.Cold()")


def own_line(target):
    (thread,) = [each for each in target.info["threads"] if each["name"] == "tier0"]
    return thread["frames"][0]["line"]


def test_without_a_pdb_there_is_an_il_offset_and_no_line(deployed):
    _, target = deployed
    answer = clrpeek_json("stack", target)
    frame = cold_frame(answer, target)
    assert frame["il_offset"] == 0
    assert "file" not in frame and "line" not in frame
    assert frame_of(parked(answer, target)["embedded-pdb"], "Entry.Run")["line"] == 9


def test_pdb_under_symbols(deployed, latest_stacks, tmp_path):
    _, target = deployed
    shutil.copy(program("stacks").with_suffix(".pdb"), tmp_path)
    frame = cold_frame(clrpeek_json("stack", target, "--symbols", tmp_path), target)
    assert frame["line"] == own_line(latest_stacks)


@pytest.mark.parametrize("impostor", ["another program's", "cut short", "empty"])
def test_wrong_pdb_is_named_and_never_used(deployed, latest_stacks, tmp_path, impostor):
    folder, target = deployed
    right = program("stacks").with_suffix(".pdb")
    wrong = folder / "stacks.pdb"
    wrong.write_bytes({"another program's": program("busy").with_suffix(".pdb").read_bytes(),
                       "cut short": right.read_bytes()[:300], "empty": b""}[impostor])
    try:
        answer = clrpeek_json("stack", target)
        assert "line" not in cold_frame(answer, target)
        assert any("stacks.pdb" in warning for warning in answer["warnings"])

        shutil.copy(right, tmp_path)
        answer = clrpeek_json("stack", target, "--symbols", tmp_path)
        assert cold_frame(answer, target)["line"] == own_line(latest_stacks)
    finally:
        wrong.unlink()


def test_assembly_replaced_by_a_new_deployment(tmp_path, keep):
    folder = shutil.copytree(program("stacks").parent, tmp_path / "app")
    target = keep(start(folder / "stacks.dll", LATEST))
    for suffix in (".dll", ".pdb"):
        (folder / f"stacks{suffix}").unlink()
        shutil.copy(program("busy").with_suffix(suffix), folder / f"stacks{suffix}")
    # The runtime still holds the old PDB, from the program's own StackTrace.
    assert cold_frame(clrpeek_json("stack", target), target)["line"] == own_line(target)


def test_sysroot_holds_the_files_of_a_core(tmp_path, keep):
    folder = shutil.copytree(program("stacks").parent, tmp_path / "app")
    target = keep(start(folder / "stacks.dll", LATEST))
    core = keep(core_of(target, "normal"))
    with open(f"/proc/{target}/maps") as maps:
        mapped = {line.split(maxsplit=5)[-1].strip() for line in maps if " /" in line}
    sysroot = tmp_path / "sysroot"
    shutil.copytree(folder, sysroot / folder.relative_to("/"))
    for path in mapped:
        copy = sysroot / path.lstrip("/")
        if not copy.exists() and not path.endswith("(deleted)"):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    shutil.rmtree(folder)

    answer = clrpeek_json("stack", core, "--sysroot", sysroot, status=(0, 3))
    assert cold_frame(answer, target)["line"] == own_line(target)
    assert frame_of(parked(answer, target)["callback"], "fixture::relay")["line"] > 0
    shutil.rmtree(sysroot)
