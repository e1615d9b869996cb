"""What every command says of a target that has the types Parcel, Shelf and Program."""

from typing import Any

from .commands import clrpeek_json

QUESTIONS = [
    "stack TARGET --args", "threads TARGET", "async TARGET", "roots TARGET --all", "heap TARGET",
    "heap TARGET --strings", "heap TARGET --retained", "verify TARGET", "why TARGET Parcel",
    "show TARGET Shelf --depth 3", "diff TARGET TARGET", "methods TARGET Program:*",
    "report TARGET --strings", "requests TARGET",
]


def comparable(answer: Any) -> Any:
    """Less what says how the target was read, and what only a live one has."""
    if isinstance(answer, list):
        return [comparable(each) for each in answer]
    if not isinstance(answer, dict):
        return answer
    kept = {name: comparable(each) for name, each in answer.items()
            if name not in ("target", "memory", "memory_delta", "mapped_delta", "warnings",
                            "diagnostics", "system", "native")}
    # A past release gave any of the equal strings as the example.
    for duplicate in kept.get("duplicates", ()):
        del duplicate["object"]
    # A thread that the program did not name has the kernel's name.
    if "tid" in kept:
        kept.pop("name", None)
    return kept


def words_of(question: str, target: object) -> list[object]:
    return [*(target if word == "TARGET" else word for word in question.split()),
            *(["--wait", 0] if question.startswith("report") else [])]


def answers(target: object, *options: object, **how: Any) -> dict[str, Any]:
    """By question. Each must be complete."""
    return {question: comparable(clrpeek_json(*words_of(question, target), *options, **how))
            for question in QUESTIONS}
