"""Mono's variables are found while it runs, and so while it frees what they point to."""

import itertools

import mono
from harness import start_mono
from harness.schemas import parse_answer
from harness.steps import events, stepped, words_of
from harness.target import TIMEOUT, wait_until


def test_what_mono_replaces_between_any_two_reads_is_found(keep, tmp_path):
    target = keep(start_mono("renewing", mono.DEBIAN))
    for read in itertools.count(1):
        assert target.ask("renew") == "came"
        with stepped(words_of("stack PID --json", target), tmp_path, ("read-before", read),
                     "stall") as process:
            wait_until(lambda: events(tmp_path)["acted"] or process.poll() is not None,
                       "clrpeek stalls or ends")
            assert target.ask("renew") == "left"
            target.wait_parked()
            output, errors = process.communicate(timeout=TIMEOUT)
        assert parse_answer("stack", output)["complete"], (read, errors)
        if not events(tmp_path)["acted"]:
            break
    assert read > 10
