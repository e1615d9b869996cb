"""Cases for tests/programs/mono/calls, and the check of a layout against a real call."""

import random

from harness import THOROUGH, clrpeek_json

SCALARS = [f"System.{name}" for name in
           "Byte SByte Int16 Char Int32 UInt32 Int64 Single Double String".split()]
STRUCTS = [f"Calls.{name}" for name in
           "Small Signed Empty Sized Union Gap Askew Floats Inline".split()]
ONLY_ON_DOTNET = ["System.Int128", "Calls.Two<System.Byte,System.UInt128>", "System.Half",
                  "System.Numerics.Vector3", "System.Runtime.Intrinsics.Vector64<System.Int32>",
                  "Calls.Two<System.Byte,System.Runtime.Intrinsics.Vector128<System.Byte>>",
                  "Calls.Auto<System.Byte,System.Int128,System.Int32>"]


def random_struct(chooser, depth=2):
    name, arity = chooser.choice([("One", 1), ("Two", 2), ("Three", 3), ("Auto", 3), ("Packed", 2)])
    fields = [random_struct(chooser, depth - 1) if depth and chooser.random() < 0.2 else
              chooser.choice([*SCALARS, "System.Single", "Calls.Small", "Calls.Empty"])
              for _ in range(arity)]
    return f"Calls.{name}<{','.join(fields)}>"


def make_cases(more_types=()):
    chooser = random.Random(6)
    types = [*SCALARS, *STRUCTS, *more_types, "Calls.One<System.Nullable<System.Double>>",
             "Calls.Two<Calls.Empty,System.Double>", "Calls.Packed<System.Byte,System.Int64>",
             *(random_struct(chooser) for _ in range(100 if THOROUGH else 12))]
    kinds = ["System.String", "System.Int16", "System.Double", "Calls.Union",
             "Calls.Three<System.String,System.Int64,System.Int64>"]
    return [*(f"Plain:{name} " for name in
              "Nothing Integers Reals Foreign LeftOver ReferenceFirst".split()),
            *(f"Plain:Echo {each}" for each in types),
            *(f"{method} {each}" for each in kinds for method in (
                "Plain:First", "Plain:Wrapped", "Class`1:Instance", "Class`1:Static",
                "Struct`1:Instance")),
            *(f"{method} {first},{second}" for method in ("Plain:Crowded", "Class`1:Both")
              for first, second in zip(kinds, [*kinds[1:], kinds[0]]))]


def describe(source, case, *more):
    pattern, types = case.split(" ")
    options = ["--type-args", types] if types else ["--layout"]
    (method,) = clrpeek_json("methods", source, f"Calls.{pattern}", *options, *more)["methods"]
    return method


def passing_of(layout, role):
    return next((each for each in layout["arguments"] if each["role"] == role), None)


def bytes_at(passing, state):
    """A state has the registers by name, and under its index what a parameter points to. Its memory
    is the stack on entry, and the result's buffer at the end."""
    if passing.get("indirect"):
        return state[passing.get("index", "memory")]
    if "registers" in passing:
        return b"".join(state[name] for name in passing["registers"])
    return state["memory"][passing["stack_offset"]:]


def holds(passing, state, expected):
    """Zeros in the expected bytes are padding, which may hold anything. A case may add the
    offsets of the fields that the registers have, if they do not fill the value."""
    wanted, found = bytes.fromhex(expected), bytes_at(passing, state)
    if "offsets" in passing:
        return all(wanted[offset:].startswith(state[name])
                   for offset, name in zip(passing["offsets"], passing["registers"], strict=True))
    return (passing["size"] == len(wanted) <= len(found)
            and all(want in (0, got) for want, got in zip(wanted, found)))


def misplaced_values(cases, methods, truths, states):
    for case, method, truth, (entry, end) in zip(cases, methods, truths, states, strict=True):
        layout = method["layout"]
        on_mono = layout["runtime"] == "mono"
        parameters = [each for each in layout["arguments"] if each["role"] == "parameter"]
        for passing, expected in zip(parameters, truth["parameters"], strict=True):
            if not holds(passing, entry, expected):
                yield case, passing, expected

        hidden = {each["role"]: int.from_bytes(bytes_at(each, entry), "little")
                  for each in layout["arguments"] if each["role"] != "parameter"}
        box_header = (16 if on_mono else 8) if case.startswith("Struct") else 0
        if hidden.get("this", 0) != truth["this"] + box_header:
            yield case, "this"
        if "generic-context" in hidden:
            # On Mono, a type's handle points into its class.
            inside = truth["context"] - int.from_bytes(entry["owner"], "little")
            if not (0 < inside < 256 if on_mono else hidden["generic-context"] == truth["context"]):
                yield case, "context"

        result = layout.get("result")
        if bool(result) != bool(truth["result"]) or result and not holds(result, end,
                                                                         truth["result"]):
            yield case, result, truth["result"]
        if result and result.get("indirect") and "registers" in result:
            if int.from_bytes(end[result["registers"][0]], "little") != hidden["result-buffer"]:
                yield case, "the buffer's address"
