# A thin front for Meson. See docs/development.md.
BUILD ?= build
# Debian's own Python, which sees the packages that apt installs; PATH may hold another.
PYTHON ?= /usr/bin/python3
export CLRPEEK_BUILD := $(abspath $(BUILD))

.PHONY: all install clean test

all: $(BUILD)/build.ninja
	@meson compile -C $(BUILD)

$(BUILD)/build.ninja:
	@tools/packages.sh check
	meson setup $(BUILD) $(MESON_OPTIONS)

install: all
	meson install -C $(BUILD)

clean:
	rm -rf $(BUILD)

test:
	@tools/packages.sh install build test
	@$(MAKE) --no-print-directory all
	meson configure $(BUILD) -Dtests=enabled
	meson test -C $(BUILD) --print-errorlogs
	$(PYTHON) tools/prepare.py
	$(PYTHON) -m pytest $(PYTEST_OPTIONS)
