"""What the threads of tests/programs/busy may be doing."""

# Every path through the program's own methods, outermost first. A stack is a prefix of one,
# so a frame that is skipped or invented shows.
PATHS = {
    "Calls": ["Saves Framed Leaf"],
    "Dispatch": ["Sides", "Sides Sides", "Leaf", "Framed Leaf"],
    "Allocate": [".ctor"],
    "Faults": ["Store Faults"],
    "Interop": ["Compare", "qsort Compare", "strlen"],
    "Compile": [""],
}


def assert_follows_a_path(job: str, methods: list[str]) -> None:
    """`methods` are those of the managed frames of that job's thread, innermost first."""
    parts = [method.split("(")[0].split(".") for method in reversed(methods)
             if method.startswith("Busy.") and "+lambda" not in method]
    own = [".ctor" if name == type_name else name for *_, type_name, name in parts]
    paths = [["Forever", job, *path.split()] for path in PATHS.get(job, [])]
    assert own[:1] == ["Forever"], methods
    assert own[1:2] in ([], [job]), methods
    assert not paths or any(own == path[:len(own)] for path in paths), methods
