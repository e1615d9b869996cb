"""The cost of a scope, beside Mono's documented way in and the bare calls that a scope makes."""

import mono
from harness.embedding import POLICIES, run_host
from measure import benchmark, report


@benchmark
def embed_scope() -> None:
    """entering and leaving a scope on a foreign thread"""
    for runtime in mono.VERSIONS:
        for policy in POLICIES:
            output = run_host("speed", "speed", runtime, policy).stdout
            scope, bare, attach = map(float, output.split()[:3])
            label = f"Mono {runtime.version}, {policy}"
            report(f"{label}: attach and detach / scope", attach / scope, "x", at_least=30,
                   detail=f"{attach:.0f} ns / {scope:.0f} ns")
            report(f"{label}: scope / bare calls", scope / bare, "x", at_most=1.5,
                   detail=f"{scope:.0f} ns / {bare:.0f} ns")
