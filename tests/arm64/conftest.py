"""These tests run on x86-64, and start the guest or QEMU's emulator of one program themselves."""

import os

import pytest

pytest.register_assert_rewrite("harness")
# Both builds use only the files that a core names.
os.environ.update(CLRPEEK_SEARCH_PATH="", CLRPEEK_SYMBOL_CACHE="/dev/null/symbolcache")
