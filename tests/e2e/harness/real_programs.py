"""Programs that we did not write."""

from pathlib import Path
from typing import ContextManager

import dotnet

from .target import Target, start


def start_powershell(home: Path) -> ContextManager[Target]:
    """PowerShell, offline, asleep in the middle of a script."""
    offline = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off",
               "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "HOME": str(home),
               "DOTNET_ROLL_FORWARD": "Major"}
    return start(dotnet.powershell(), dotnet.LATEST, "-NoProfile", "-NonInteractive",
                 "-File", Path(__file__).parent.with_name("hang.ps1"), env=offline)
