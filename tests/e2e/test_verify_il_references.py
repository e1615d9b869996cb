"""verify-il where the right reference is missing, and a wrong one lies at hand."""

import pytest
from harness import LATEST
from test_verify_il import HEAD, assemble, verify

# In Mono's class library this base has abstract methods, and in .NET's it has none.
MATCHER = """
.assembly extern System.Runtime {{ .ver {0}:0:0:0 }}
.assembly extern System.Text.RegularExpressions {{ .ver {0}:0:0:0 }}
.assembly matcher {{}}
.class public Matcher
  extends [System.Text.RegularExpressions]System.Text.RegularExpressions.RegexRunner {{ {1} }}"""


def test_monos_facades_do_not_make_code_for_a_missing_dotnet_invalid(tmp_path):
    answer = verify(assemble(tmp_path, "matcher", MATCHER.format(99, "")), status=1)
    assert {each["rule"] for each in answer["findings"]} == {"missing-reference"}
    assert "the assembly System.Text.RegularExpressions was not found" in answer["warnings"]
    path = assemble(tmp_path, "matcher", MATCHER.format(LATEST.major, ""))
    assert verify(path, "-r", LATEST.framework, status=0)["findings"] == []


def test_what_is_invalid_by_itself_stays_so(tmp_path):
    path = assemble(tmp_path, "matcher", MATCHER.format(99, ".method static void M() { pop ret }"))
    findings = verify(path, status=3)["findings"]
    assert [each["rule"] for each in findings if each["severity"] == "invalid"] == [
        "stack-underflow"]


@pytest.mark.parametrize("version, flags, status", [
    ("2:1:0:0", "sealed", 3), ("3:0:0:0", "sealed", 3), ("2:0:9:9", "sealed", 1),
    ("1:5:0:0", "sealed", 1), ("1:5:0:0", "", 0)])
def test_an_older_reference_can_clear_code_and_cannot_condemn_it(tmp_path, version, flags, status):
    assemble(tmp_path, "home", f"{HEAD}.assembly home {{ .ver {version} }}"
             f" .class public {flags} Base extends [mscorlib]System.Object {{}}")
    user = assemble(tmp_path, "user", f"{HEAD}.assembly extern home {{ .ver 2:1:7:0 }}"
                    " .assembly user {} .class Derived extends [home]Base {}")
    older = ".".join(version.split(":")[:2])
    assert verify(user, status=status)["warnings"] == (
        [f"version 2.1 of the assembly home was not found, only {older}"] if status == 1 else [])
