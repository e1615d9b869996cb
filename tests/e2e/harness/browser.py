"""Headless Chromium, for the pages that clrpeek writes."""

import contextlib
import shutil
from typing import Any, Iterator

import pytest

import cache

from .target import TIMEOUT

SWITCHES = [
    "--headless=new", "--window-size=1280,1000", "--disable-gpu", "--disable-dev-shm-usage",
    "--no-sandbox",  # containers lack what it needs, and the pages are our own
    "--disable-background-networking", "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    """A Selenium driver. Its get_log("browser") has the console's messages and script errors."""
    if cache.IN_GUEST:
        pytest.skip("the guest has no browser")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options: Any = webdriver.ChromeOptions()
    for switch in SWITCHES:
        options.add_argument(switch)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    program = shutil.which("chromedriver")
    assert program, "chromedriver is not installed"
    with webdriver.Chrome(service=Service(program), options=options) as driver:
        driver.set_script_timeout(TIMEOUT)
        yield driver
