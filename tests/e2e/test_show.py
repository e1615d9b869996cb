"""`show`, against the values that tests/programs/objects gives its fields, and against ClrMD."""

import collections
import os
import re

import pytest

from harness import LATEST, OLDEST, clrpeek, clrpeek_json, core_of, driver, oracle, start

PRIMITIVES = {
    "Inherited": {"Number": 77, "Label": "label", "At": {"X": -1, "Y": 2}},
    "Objects.Base<Objects.Labelled<string>>.hidden": 1, "hidden": 2,
    "Yes": True, "Letter": "é", "SByte": -128, "Byte": 255, "Short": -32768, "UShort": 65535,
    "Int": -2**31, "UInt": 2**32 - 1, "Long": -2**63, "ULong": str(2**64 - 1),
    "Float": 0.1, "Double": -2.5e-300, "NotANumber": "NaN", "Handle": "0x1234", "Pointer": "0x5678",
    "Text": 'a "b"\n\x1b[31m 日本 😀', "Empty": "", "Null": None,
    "Colour": "Blue", "Unnamed": 7, "Temperature": "Cold", "Access": "ReadWrite | Delete",
    "NoAccess": "None", "Day": "Friday", "Some": 5, "None": None,
    "BoxedInt": 42, "BoxedEnum": "Green", "BoxedStruct": {"X": 8, "Y": 9},
    "Price": "-1234.50", "When": "2024-02-29T13:14:15.25Z", "Wait": "1.02:03:04.5",
    "Id": "00112233-4455-6677-8899-aabbccddeeff", "Overlay": {"Whole": 0x70001, "High": 7},
    "Inline": [None, None, "third", None], "Tuple": {"Item1": 3, "Item2": "three"},
    "Property": "auto"}
PREVIEW = ("--items", 10, "--chars", 1000)
COLLECTIONS = {
    "Numbers": [1, 2, 3], "Words": ["one", None],
    "Structs": [{"Number": 0, "Label": label, "At": {"X": 0, "Y": 0}}
                for label in (None, "second")],
    "Grid": [(f"[{n // 3},{n % 3}]", n + 1) for n in range(6)], "Shifted": [("[5]", 0), ("[6]", 0)],
    "Huge": [0] * 10, "Long": "x" * 1000, "List": ["a", "b"], "Derived": [10, 20],
    "Dictionary": [("here", {"X": 4, "Y": 5})], "NeverFilled": [], "Set": [7, 9],
    "Queue": [2, 3, 4], "Stack": [2, 1], "Concurrent": [(1, "one"), (2, "two")]}


def contents(value):
    """Without types, addresses and sizes."""
    if not isinstance(value, dict):
        return value
    if "key" in value or "index" in value:
        return contents(value.get("key", value.get("index"))), contents(value["value"])
    if "items" in value:
        return [contents(item) for item in value["items"]]
    if "value" in value:
        return value["value"]
    return {name: contents(field) for name, field in value["fields"].items()}


def show_one(target, subject, *options):
    [found] = clrpeek_json("show", target, subject, *options)["objects"]
    return found


@pytest.fixture(scope="module")
def target(runtime):
    with start("objects", runtime) as started:
        yield started


@pytest.fixture(scope="module")
def latest():
    with start("objects", LATEST) as started:
        yield started


def test_fields_in_order(target):
    found = show_one(target, "Objects.Primitives")
    assert found["type"] == "Objects.Primitives"
    assert list(contents(found).items()) == list(PRIMITIVES.items())
    assert found["fields"]["Inherited"]["type"] == "Objects.Labelled<string>"
    assert found["fields"]["BoxedEnum"]["type"] == "Objects.Colour"


def test_collections(target):
    found = show_one(target, "Collections", *PREVIEW)
    assert contents(found) == COLLECTIONS
    assert {name: field["length"] for name, field in found["fields"].items()
            if field.get("cut")} == {"Huge": 1_000_000, "Long": 100_000}


def test_delegates(target):
    fields = show_one(target, "Delegates", "--depth", 3)["fields"]
    calls = {name: [(call["method"], call.get("target", {}).get("type")) for call in field["items"]]
             for name, field in fields.items()}
    hear = ("Objects.Listener.Hear(int)", "Objects.Listener")
    shout = ("Objects.Listener.Shout(int)", None)
    [(method, _)] = calls.pop("Lambda")
    assert method.startswith("Objects.Delegates.Capture(int)")
    assert fields["Lambda"]["items"][0]["target"]["fields"] == {"captured": 6}
    assert calls == {
        "Instance": [hear], "Static": [shout], "Many": [hear, shout, hear],
        "Virtual": [("Objects.Listener.Virtual()", "Objects.Listener")],
        "Open": [("Objects.Listener.Virtual()", None)],
        "Generic": [("Objects.Listener.Generic<long>(long)", "Objects.Listener")],
        "Precompiled": [("System.Version.ToString()", "System.Version")]}


def test_exception_with_its_cause_and_traces(target):
    outer = show_one(target, "Failure", "--depth", 1)
    inner = outer["fields"]["_innerException"]
    assert (outer["message"], outer["fields"]["Code"], inner["message"]) == ("outer", 17, "inner")
    for name, exception in ("outer", outer), ("inner", inner):
        theirs = target.info["facts"][name]
        assert len(theirs) == 2
        assert [(frame["method"], frame["line"]) for frame in exception["trace"]] == [
            (f"Objects.Program.{frame['name']}()", frame["line"]) for frame in theirs]


def test_core_gives_the_same(target, keep):
    core = keep(core_of(target))
    for name in "Primitives", "Collections", "Delegates", "Failure":
        assert show_one(core, name) == show_one(target, name)


@pytest.mark.parametrize("oldest", OLDEST, ids=str)
def test_oldest_patches(oldest, keep):
    target = keep(start("objects", oldest))
    assert contents(show_one(target, "Primitives")) == PRIMITIVES
    assert contents(show_one(target, "Collections", *PREVIEW)) == COLLECTIONS
    assert len(show_one(target, "Failure")["trace"]) == 2
    assert "Shout" in show_one(target, "Delegates")["fields"]["Static"]["items"][0]["method"]


def compare_with_clrmd(target):
    """Returns how many objects were compared, and the slot names by path."""
    with target.stopped():
        theirs = oracle("fields", target)["objects"]
        listing = driver("object_fields", target,
                         input="".join(each["object"] + "\n" for each in theirs)).stdout
    wrappers = {(each["object"], field["path"]) for each in theirs for field in each["fields"]}
    ours, names = collections.defaultdict(list), {}
    for line in listing.splitlines():
        address, path, size, bits, names[path] = line.split(" ")
        # Up to .NET 10 the runtime takes these wrappers for the pointers that they hold, as the
        # oracle always does.
        if path.endswith("/m_handle") and (address, path[:path.rindex("/")]) in wrappers:
            path = path[:path.rindex("/")]
        ours[address].append({"path": path, "size": int(size), "bits": bits})
    for each in theirs:
        found = ours[each["object"]]
        assert [field for field in each["fields"] if field not in found] == []
        # ClrMD knows nothing of the variables that a continuation saves after its base's fields.
        if any(field["path"] == "ResumeInfo" for field in each["fields"]):
            found = found[:len(each["fields"])]
        # ClrMD cannot see into generic structs, and leaves out a field whose type is not loaded.
        assert {field["bits"] for field in found
                if "/" not in field["path"] and field not in each["fields"]} <= {"0x0"}
    return len(theirs), names


def test_every_class_agrees_with_clrmd(target):
    count, names = compare_with_clrmd(target)
    assert count > 100
    assert names["Inherited/At/Y"] == "Inherited.At.Y"
    assert names["Inline/first"] == "Inline[0]"
    assert names["<Property>k__BackingField"] == "Property"


def test_every_class_of_a_web_server_agrees_with_clrmd(keep):
    count, _ = compare_with_clrmd(keep(start("web", LATEST)))
    assert count > 500


def test_each_thread_leads_to_its_managed_object(stacks):
    listed = driver("object_fields", stacks, "threads").stdout.splitlines()
    expected = {f"{each['tid']} {each['name']}" for each in stacks.info["threads"]
                if re.fullmatch(r"[\w -]+", each["name"] or "")}
    assert len(expected) > 10 and expected <= set(listed)


def test_exception_in_a_core_without_the_heap(keep):
    core = keep(core_of(keep(start("stacks", LATEST)), "normal"))
    threads = clrpeek_json("stack", core, status=(0, 3))["threads"]
    thrown = [thread["exception"] for thread in threads if "exception" in thread]
    assert thrown
    for exception in thrown:
        [found] = clrpeek_json("show", core, exception["object"], status=(0, 3))["objects"]
        assert (found["type"], found["message"]) == (exception["type"], exception["message"])


def test_address_at_or_inside_an_object(latest):
    found = show_one(latest, "Primitives")
    address = int(found["object"], 16)
    assert show_one(latest, found["object"]) == show_one(latest, f"{address:016x}") == found
    answer = clrpeek_json("show", latest, hex(address + 20))
    assert answer["objects"] == [found] and "20 bytes into" in answer["warnings"][0]


def test_depth_and_cycles(latest):
    nodes = clrpeek_json("show", latest, "Objects.Node", "--depth", 1)
    assert sorted(node["fields"]["Depth"] for node in nodes["objects"]) == list(range(1000))
    [head] = [node for node in nodes["objects"] if node["fields"]["Depth"] == 0]
    node = show_one(latest, head["object"], "--depth", 5)
    for depth in range(5):
        assert node["fields"]["Depth"] == depth
        node = node["fields"]["Next"]
    assert node["closed"] and "fields" not in node
    cycle = show_one(latest, "Cycle", "--depth", 32)
    assert cycle["fields"]["Self"] == {"object": cycle["object"], "type": "Objects.Cycle",
                                       "size": 24, "repeated": True}


def test_json_is_whole_unless_asked(latest):
    fields = show_one(latest, "Collections")["fields"]
    assert fields["Huge"]["items"] == [0] * 1_000_000 and "cut" not in fields["Huge"]
    assert fields["Long"] == "x" * 100_000


def test_limits_of_length(latest):
    first = clrpeek_json("show", latest, "Objects.Node", "--top", 3)
    assert (first["count"], len(first["objects"])) == (1000, 3)
    assert "the first 20 of 1,000 objects" in clrpeek("show", latest, "Objects.Node").stdout
    fields = show_one(latest, "Collections", "--items", 2, "--chars", 0)["fields"]
    assert fields["Numbers"]["items"] == [1, 2] and fields["Numbers"]["cut"]
    assert fields["Long"] == "x" * 100_000
    assert "  ... 999,900 more\n" in clrpeek("show", latest, fields["Huge"]["object"]).stdout


def test_raw_shows_the_librarys_fields(latest):
    fields = show_one(latest, "Scores", "--raw")["fields"]
    assert fields["_size"] == 2 and fields["_items"]["items"] == [10, 20, 0, 0]


def test_text(latest):
    text = re.sub(r"0x7[0-9a-f]{8,}", "@", "".join(
        clrpeek("show", latest, name).stdout
        for name in ("Primitives", "Collections", "Delegates", "Failure")))
    for expected in [
        "\nObjects.Primitives @, 320 bytes\n  Inherited = Objects.Labelled<string>\n"
        '    Number = 77\n    Label = "label"\n    At = { X = -1, Y = 2 }\n',
        '  Text = "a \\"b\\"\\n\\x1b[31m 日本 😀"\n',
        "  BoxedInt = 42 (boxed int @)\n",
        '  List = System.Collections.Generic.List<string> @, 2 items { "a", "b" }\n',
        ', 1 item\n    ["here"] = { X = 4, Y = 5 }\n',
        '"... (100,000 characters, @)\n',
        "    calls Objects.Listener.Hear(int) on Objects.Listener @\n",
        ' bytes: "outer"\n    Objects.Program.Outer()  at ',
    ]:
        assert expected in text


@pytest.mark.parametrize("words, status, message", [
    (["No.Such.Type"], 1, "no instance of No.Such.Type; `clrpeek heap` lists"),
    (["objects.collect"], 1, "did you mean Objects.Collections?"),
    (["0x10"], 1, "0x10"),
    (["0xnope"], 2, "neither an address"),
    (["Node", "--depth", "33"], 2, "--depth takes a whole number up to 32"),
    (["Node", "--items", "-1"], 2, "--items takes a whole number"),
])
def test_refusals(latest, words, status, message):
    assert message in clrpeek("show", latest, *words, status=status).stderr


def test_damaged_fields_are_marked_and_the_rest_is_shown(keep):
    target = keep(start("objects", LATEST))
    fields = show_one(target, "Collections", *PREVIEW)["fields"]
    words, numbers = (int(fields[name]["object"], 16) for name in ("Words", "List"))
    with target.stopped(), open(f"/proc/{target}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), (0xdead0).to_bytes(8, "little"), words + 16)
        os.pwrite(memory.fileno(), (2**31 - 1).to_bytes(4, "little"), numbers + 16)
        [found] = clrpeek_json("show", target, "Collections", *PREVIEW, status=3)["objects"]
    broken, intact = found["fields"]["Words"]["items"]
    assert broken["object"] == "0xdead0" and "unreadable" in broken and intact is None
    # A list that is longer than its array is not believed, and is shown as it is.
    assert found["fields"]["List"]["fields"]["_size"] == 2**31 - 1
    assert contents(found["fields"]["Queue"]) == [2, 3, 4]


def test_array_with_a_damaged_length_ends_where_memory_does(keep):
    target = keep(start("objects", LATEST))
    numbers = show_one(target, "Collections", *PREVIEW)["fields"]["Numbers"]["object"]
    with target.stopped(), open(f"/proc/{target}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), (2**31 - 1).to_bytes(4, "little"), int(numbers, 16) + 8)
        answer = clrpeek_json("show", target, numbers, status=3)
    [found] = answer["objects"]
    assert found["items"][:3] == [1, 2, 3] and found["cut"]
    assert [item for item in found["items"] if isinstance(item, dict)] == found["items"][-1:]
