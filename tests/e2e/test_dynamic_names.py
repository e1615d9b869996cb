"""The names of methods whose signatures the runtime keeps, and no metadata does."""

from harness import clrpeek_json, start, wait_until
from harness.frames import frame_of, methods, parked

GENERIC = "System.Collections.Generic"


def test_generic_instances_in_a_dynamic_methods_signature(runtime, keep):
    target = keep(start("emitted", runtime))
    thread = parked(clrpeek_json("stack", target), target)["emitted"]
    assert frame_of(thread, "Emitted(System")["method"] == (
        f"Emitted({GENERIC}.List<int>, int?, "
        f"{GENERIC}.Dictionary<string, {GENERIC}.List<long>[]>.KeyCollection, "
        f"ref {GENERIC}.KeyValuePair<System.Uri, int>)")

    def matchers():
        return [name for thread in clrpeek_json("stack", target, status=(0, 3))["threads"]
                for name in methods(thread) if name.startswith("Regex") and "_Scan(" in name]

    target.ask("match")
    wait_until(matchers, "the pattern is being matched")
    assert matchers()[0].endswith(
        "_Scan(System.Text.RegularExpressions.RegexRunner, System.ReadOnlySpan<char>)")
