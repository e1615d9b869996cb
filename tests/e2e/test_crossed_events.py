"""`report` on threads that wait for each other's events."""

import pytest
from incidents import check_health, check_live_and_dumped, launch, on

CROSSED = {
    "CrossesEvents": ("Case.stockGate", "Case.tillGate", '"seller"', '"returns"'),
    "AwaitsEachOthersStart": ("Case.cacheIsWarm", "Case.poolIsOpen"),
}


@pytest.mark.parametrize("runtime, case", on(CROSSED, ()))
def test_each_would_set_the_others_event(runtime, case, keep):
    check_live_and_dumped(keep(launch(runtime, case)), case, "possible-deadlock", *CROSSED[case],
                          needs_time=True)


@pytest.mark.parametrize("runtime, case", on(["IdlesInStages", "WaitsAtTwoQueues"], ()))
def test_idle_stages_are_healthy(runtime, case, keep):
    check_health(keep(launch(runtime, case)))
