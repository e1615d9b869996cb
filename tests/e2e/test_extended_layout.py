"""The extended layout of .NET 11, in verify-il and in methods, beside the runtime itself."""

import csharp
import pytest
from harness import clrpeek_json, program
from harness.commands import run
from test_verify_il import assemble, verify

DOTNET = csharp.RUNTIME_ASYNC
SYSTEM = "[System.Runtime]System"
STRUCT = f"extends {SYSTEM}.ValueType"
INLINE_ARRAY = (f".custom instance void {SYSTEM}.Runtime.CompilerServices.InlineArrayAttribute"
                "::.ctor(int32) = (01 00 04 00 00 00 00 00)")


def kind(number):
    name = f"{SYSTEM}.Runtime.InteropServices.ExtendedLayout"
    return (f".custom instance void {name}Attribute::.ctor(valuetype {name}Kind)"
            f" = (01 00 {number:02} 00 00 00 00 00)")


def fields(*types):
    return " ".join(f".field public {each} f{index}" for index, each in enumerate(types))


C_STRUCT, C_UNION = kind(0), kind(1)
# name: (its body, its size, its registers)
SOUND = {
    "Packet": (f"{C_STRUCT} .pack 1 .size 64 {fields('int64', 'int8')}", 16, ["rdi", "rsi"]),
    "Mixed": (f"{C_UNION} {fields('int64', 'float64', 'int8')}", 8, ["rdi"]),
    "Reals": (f"{C_UNION} {fields('float64', 'float32')}", 8, ["xmm0"]),
}
BROKEN = {
    "Unnamed": f"{STRUCT} {{ {fields('int32')} }}",
    "Empty": f"{STRUCT} {{ {C_UNION} }}",
    "Holder": f"{STRUCT} {{ {C_STRUCT} {fields('int32', 'object')} }}",
    "Inline": f"{STRUCT} {{ {C_STRUCT} {INLINE_ARRAY} {fields('int32')} }}",
    "Class": f"extends {SYSTEM}.Object {{ {C_STRUCT} {fields('int32')} }}",
}


def assemble_types(folder, types, more=""):
    source = f".assembly extern System.Runtime {{ .ver {DOTNET.major}:0:0:0 }} .assembly types {{}}"
    for name, rest in types.items():
        source += f"\n.class public sealed sequential explicit {name} {rest}"
    return assemble(folder, "types", source + more)


def runs(path, names):
    lines = run(DOTNET.host, program("async_files", runtime_async=True), path, *names).stdout
    return [line.endswith("True") for line in lines.splitlines()]


def user_of(name, size, registers):
    """M throws unless the struct has that size, and arrives where a bare number would."""
    number, load = ("float64", "ldc.r8") if registers == ["xmm0"] else ("int64", "ldc.i8")
    return f"""
    .class public Use{name} extends {SYSTEM}.Object {{
      .method static {number} Take(valuetype {name}) {{ ldarg.0 ldfld {number} {name}::f0 ret }}
      .method public static void M() {{
        sizeof {name} ldc.i4 {size} bne.un wrong
        {load} 4242 ldftn {number} Use{name}::Take(valuetype {name}) calli {number}({number})
        {load} 4242 bne.un wrong ret
        wrong: ldnull throw }} }}"""


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return assemble_types(tmp_path_factory.mktemp("il"),
                          {name: f"{STRUCT} {{ {body} }}" for name, (body, *_) in SOUND.items()},
                          "".join(user_of(name, *facts) for name, (_, *facts) in SOUND.items()))


def test_structs_and_unions_are_valid(sound):
    findings = verify(sound, "-r", DOTNET.framework, status=2)["findings"]
    assert {each["rule"] for each in findings} == {"unsafe-instruction"}


def test_they_are_passed_as_the_runtime_passes_them(sound):
    assert runs(sound, [f"Use{name}" for name in SOUND]) == [True] * len(SOUND)
    for name, (_, size, registers) in SOUND.items():
        (method,) = clrpeek_json("methods", sound, f"Use{name}:Take", "--layout", "--references",
                                 DOTNET.framework)["methods"]
        (passing,) = method["layout"]["arguments"]
        assert (passing["size"], passing["registers"]) == (size, registers)


def test_what_the_runtime_cannot_load_is_invalid(tmp_path):
    path = assemble_types(tmp_path, BROKEN)
    assert runs(path, BROKEN) == [False] * len(BROKEN)
    findings = verify(path, "-r", DOTNET.framework, status=3)["findings"]
    assert [(each["subject"], each["rule"]) for each in findings] == [
        (f"type {name}", "layout") for name in BROKEN]


def test_a_kind_from_the_future_is_not_guessed_at(tmp_path):
    path = assemble_types(tmp_path, {"Later": f"{STRUCT} {{ {kind(9)} {fields('int64')} }}"},
                          user_of("Later", 8, ["rdi"]))
    assert "extended layout" in verify(path, "-r", DOTNET.framework, status=1)["warnings"][0]
    (method,) = clrpeek_json("methods", path, "UseLater:Take", "--layout", "--references",
                             DOTNET.framework, status=3)["methods"]
    assert "extended layout" in method["layout"]["problem"]
