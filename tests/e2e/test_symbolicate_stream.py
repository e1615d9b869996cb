"""symbolicate as a filter: what is not a resolved frame passes through."""

import json
import random
import re
import shutil
import subprocess

import pytest

import traces
from harness import CLRPEEK, clrpeek, clrpeek_json
from harness.target import TIMEOUT


def filtered(store, data, status=0):
    result = subprocess.run([CLRPEEK, "symbolicate", store], input=data, capture_output=True,
                            timeout=TIMEOUT)
    assert result.returncode == status, result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=[traces.on_mono, traces.on_dotnet], ids=["mono", "dotnet"])
def sample(request):
    """A store, a log, and what the log becomes."""
    each = request.param()
    log = each.log.read_bytes().replace(b" \n", b"\n")
    expected = filtered(each.build, log)
    assert expected.count(b".cs:") > 100
    return each.build, log, expected


@pytest.mark.parametrize("before, after", [
    (b"12-25 13:58:13.042  4711  4711 E mono-rt : ", b"\n"),
    (b"Dec 25 13:58:13 web-1 shop[4711]: ", b"\n"),
    (b'2026-12-25T13:58:13Z [ERR] (worker 3) <main> "GET /" 5" ', b" (request 7)\n"),
    (b"\x1b[31m", b"\x1b[0m\n"),
    (b"\xff\x00\xc3 ", b" \xfe\x80\n"),
    (b"", b"\r\n"), (b"", b"\r"), (b"", b"#012"), (b"", b" | "),
], ids=repr)
def test_text_around_frames_is_kept(sample, before, after):
    store, log, expected = sample

    def dressed(text):
        return b"".join(before + line + after for line in text.splitlines())
    assert filtered(store, dressed(log)) == dressed(expected)


def test_last_line_needs_no_newline_and_gains_none(sample):
    store, log, expected = sample
    assert filtered(store, b"\xef\xbb\xbf" + log.rstrip()) == b"\xef\xbb\xbf" + expected.rstrip()


def test_other_bytes_are_unchanged(sample):
    noise = random.Random(1).randbytes(300_000)
    near_misses = (b"  at (wrapper x) A.B () [0x0] in <%s>:0 \n" % (b"0" * 32) +
                   b"  at A.B () [0xfffffffff] in <filename unknown>:0\n>:0\n:token 0x6000001+0x")
    for data in b"", b"\xff", b"\n", noise + near_misses:
        assert filtered(sample[0], data) == data


def as_dotnet_writes_json(value):
    return re.sub("[<>&+`']", lambda match: f"\\u{ord(match[0]):04X}", json.dumps(value))


@pytest.mark.parametrize("write", [
    json.dumps, as_dotnet_writes_json, lambda value: json.dumps(value, ensure_ascii=False),
    lambda value: json.dumps(value, indent=1),
    lambda value: json.dumps({"log": as_dotnet_writes_json(value) + "\n"}),
    lambda value: "13:58:13 shop[1]: " + json.dumps(value),
], ids=["ascii", "dotnet", "utf8", "indented", "wrapped", "prefixed"])
def test_json_lines(sample, write):
    store, log, expected = sample

    def record(text):
        trace = text.decode()
        return write({"message": 'a "b" \\ 😀', "trace": trace, "list": trace.splitlines()}).encode()
    assert filtered(store, record(log)) == record(expected)


def test_odd_paths_stay_text_and_valid_json(tmp_path):
    each = traces.on_mono()
    folder = shutil.copytree(each.build, tmp_path / "bin")
    mdb = folder / "Parts.dll.mdb"
    mdb.write_bytes(mdb.read_bytes().replace(b"/src/clrpeek/", b'C:\\a"b\x1b[\n\xff.x\\'))
    frame = next(line for line in each.log.read_text().splitlines() if "Parts.Stock" in line)
    plain = filtered(folder, frame.encode()).decode()
    assert ' in C:\\a"b\\x1b[\\x0a\\xff.x\\tests/' in plain
    wrapped = json.dumps({"log": json.dumps({"trace": frame})}).encode()
    assert json.loads(json.loads(filtered(folder, wrapped))["log"])["trace"] == plain


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16(sample, encoding):
    store, log, expected = sample
    text = "\ufeff" + (log.decode() + "😀\r\n") * 9 + "\ud800!"
    assert filtered(store, text.encode(encoding, "surrogatepass") + b"x") == (
        (expected + "😀\r\n".encode()) * 9 + "\ufffd!\ufffd".encode())


def test_follows_a_growing_log_and_a_growing_store(tmp_path):
    each = traces.on_mono()
    frame = next(line for line in each.log.read_bytes().splitlines(True) if b"Parts.Stock" in line)
    with subprocess.Popen(["timeout", str(TIMEOUT), CLRPEEK, "symbolicate", tmp_path], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(frame + frame[:40])
        assert process.stdout.readline() == frame
        clrpeek("store-symbols", tmp_path, each.build)
        process.stdin.write(frame[40:])
        assert b"Stock.cs:" in process.stdout.readline()
    assert process.returncode == 0


def test_line_over_the_limit_is_copied_and_the_rest_resolved(sample):
    store, log, expected = sample
    long = b"x" * (16 << 20) + log.splitlines(True)[1]
    assert filtered(store, long + log, status=3) == long + expected


def test_json_answer(sample, tmp_path):
    store, log, expected = sample
    (tmp_path / "log").write_bytes(log + b"a\0\xff\r\n")
    answer = clrpeek_json("symbolicate", store, tmp_path / "log")
    assert answer["lines"] == [*expected.decode().splitlines(), "a\ufffd\ufffd"]
    assert answer["resolved"] == sum(".cs:" in line for line in answer["lines"]) < answer["frames"]
    assert answer["uncertain"] == expected.count(b" or /")
    assert answer["warnings"]


def test_errors_name_their_cause(tmp_path):
    assert "folder of symbols" in clrpeek("symbolicate", tmp_path / "none", status=1).stderr
    assert "No such file" in clrpeek("symbolicate", tmp_path, tmp_path / "none", status=1).stderr
    assert "Is a directory" in clrpeek("symbolicate", tmp_path, tmp_path, status=1).stderr
    with open("/dev/full", "w") as full:
        result = subprocess.run([CLRPEEK, "symbolicate", tmp_path], input=b"a\n", stdout=full,
                                stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr
