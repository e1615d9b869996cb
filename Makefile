# A thin front for Meson. See docs/development.md.
# CROSS=arm64 builds for that CPU.
BUILD ?= build$(CROSS:%=-%)
# One Clang build serves clang-tidy, the fuzz targets and the tests under sanitizers.
SANITIZED ?= build-sanitize
THREADS ?= build-threads
# Debian's own Python, which sees the packages that apt installs; PATH may hold another.
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 0
# One more than the processors, since tests also wait.
WORKERS ?= $$(($$(nproc) + 1))
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
LDCONFIG ?= ldconfig
# Where `make deb` and `make static` leave what they make.
DIST ?= $(BUILD)/dist
STRIP = $(if $(filter arm64,$(CROSS)),aarch64-linux-gnu-)strip
ARM64 = $(MAKE) CROSS=arm64 BUILD=build-arm64
GUEST = $(PYTHON) tools/guest.py
INSTALLER = $(PYTHON) -B tools/install.py $@ $(BUILD) "$(DESTDIR)" "$(PREFIX)" "$(LIBDIR)"
REFRESH_LOADER = if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then $(LDCONFIG); fi
EVERYTHING = -Dtests=enabled -Dembed=enabled -Dittapi="$$($(PYTHON) tools/ittapi.py)"
MAKEFLAGS += --no-print-directory
export CLRPEEK_BUILD := $(abspath $(BUILD))

.PHONY: all install uninstall static deb abi abi-baseline with-embed
.PHONY: clean demo check-readme test sanitized-tools test-sanitized test-threads lint fuzz bench
.PHONY: stress stress-verify stress-live test-arm64 test-arm64-slice
.PHONY: arm64-tools arm64-guest arm64-command

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

ifdef CROSS
.PHONY: $(BUILD)/build.ninja
$(BUILD)/build.ninja:
	@tools/packages.sh install build cross-$(CROSS)
	@$(PYTHON) tools/cross.py $(CROSS) $(BUILD) $(MESON_OPTIONS)
else
$(BUILD)/build.ninja:
	@tools/packages.sh check
	meson setup $(BUILD) $(MESON_OPTIONS)
endif

install: all
	@$(INSTALLER)
	@$(REFRESH_LOADER)

uninstall: all
	@$(INSTALLER)
	@$(REFRESH_LOADER)

static:
	@tools/packages.sh install build static
	@$(MAKE) -s $(BUILD)/build.ninja
	@ninja -C $(BUILD) packaging/clrpeek-static
	install -D --strip --strip-program=$(STRIP) $(BUILD)/packaging/clrpeek-static "$(DIST)/clrpeek"

# A build that was set up before Mono's headers were there lacks the embedding library.
with-embed: $(BUILD)/build.ninja
	@[ -d $(BUILD)/embed ] || meson setup --reconfigure $(BUILD) -Dembed=enabled >/dev/null
	@$(MAKE) all

deb:
	@tools/packages.sh install build deb
	@$(MAKE) with-embed
	@$(PYTHON) tools/deb.py $(BUILD) "$(DIST)" $(CROSS)

abi abi-baseline:
	@tools/packages.sh install build abi
	@$(MAKE) with-embed
	@$(PYTHON) tools/abi.py $(if $(filter abi,$@),check,store) $(BUILD)

clean:
	rm -rf $(BUILD) $(SANITIZED) $(THREADS) build-arm64

# -S leaves out the site packages, so the demo cannot come to need one unnoticed.
demo:
	@tools/packages.sh install build demo
	@$(MAKE) all
	@PYTHONPATH=tools $(PYTHON) -S examples/demo.py $(BUILD)/clrpeek

check-readme:
	@tools/packages.sh install readme
	@$(PYTHON) -S -B tools/fresh_root.py $(ONLY)

test:
	@tools/packages.sh check_conda
	@tools/packages.sh install build test
	@$(MAKE) $(BUILD)/build.ninja
	meson setup --reconfigure $(BUILD) $(EVERYTHING) >/dev/null
	@$(MAKE) all
	meson test -C $(BUILD) --print-errorlogs
	$(PYTHON) tools/prepare.py
	$(PYTHON) -m pytest -n $(WORKERS) --dist loadfile $(PYTEST_OPTIONS)

bench:
	@tools/packages.sh check_conda
	@tools/packages.sh install build bench
	@$(MAKE) $(BUILD)/build.ninja
	meson setup --reconfigure $(BUILD) -Dembed=enabled >/dev/null
	@$(MAKE) all
	@PYTHONPATH=tools:tests/e2e $(PYTHON) bench/run.py $(ONLY)

stress:
	@tools/packages.sh install build test
	@$(MAKE) all
	$(PYTHON) tests/stress/stress.py --clrpeek $(BUILD)/clrpeek --every-frame-kind $(STRESS_OPTIONS)

stress-verify:
	@tools/packages.sh check_conda
	@tools/packages.sh install build test
	@$(MAKE) all
	$(PYTHON) tests/stress/busy_heaps.py $(STRESS_OPTIONS)

stress-live:
	@tools/packages.sh check_conda
	@tools/packages.sh install build test
	@$(MAKE) all
	$(PYTHON) tests/stress/live_reads.py $(STRESS_OPTIONS)

arm64-tools:
	@tools/packages.sh install build guest
	@$(MAKE) all
	@$(ARM64) build-arm64/build.ninja

# Booting once fetches the kernel, which need not wait for the compiler.
arm64-guest:
	@$(GUEST) true

arm64-command:
	@ninja -C build-arm64 clrpeek

test-arm64-slice: arm64-tools
	@$(MAKE) -j 2 arm64-guest arm64-command
	$(PYTHON) -m pytest -n 2 -m slice tests/arm64/test_other_cpu.py $(PYTEST_OPTIONS)

test-arm64: arm64-tools
	@ninja -C build-arm64 all meson-test-prereq
	$(GUEST) sh -ec 'for test in build-arm64/tests/unit/test_*[!.]?; do $$test; done'
	$(PYTHON) -m pytest tests/arm64 $(PYTEST_OPTIONS)
	$(GUEST) --pages 16k --pauth build-arm64/tests/unit/test_arm64_steps
	$(GUEST) --pages 16k --pauth python3 -m pytest tests/e2e/test_sleepers.py -k gdbs
	$(GUEST) --pauth python3 tests/stress/random_stops.py
	grep -v '^#' tests/arm64/in_guest.txt | \
	    xargs -d '\n' $(GUEST) --cpus 2 python3 -m pytest $(PYTEST_OPTIONS)
	$(GUEST) python3 tests/stress/stress.py --clrpeek build-arm64/clrpeek --bare --count 1008 \
	    --every 1 --period 8 --modes default --workloads exceptions faults collectible first-calls \
	    reflection loops returns async first-awaits suspensions spans interop tail-calls globals \
	    --every-frame-kind $(STRESS_OPTIONS)

sanitized-tools:
	@tools/packages.sh check_conda
	@tools/packages.sh install build test lint

$(SANITIZED)/build.ninja: | sanitized-tools
	CC=clang CFLAGS=-fno-sanitize-recover=all meson setup $(SANITIZED) $(EVERYTHING) \
	    -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1

lint: $(SANITIZED)/build.ninja
	@ninja -C $(SANITIZED) src/export/pprof.pb-c.h tests/drivers/record_printers.inc >/dev/null
	$(PYTHON) tools/lint.py $(SANITIZED) $(FILES)

fuzz: $(SANITIZED)/build.ninja
	@ninja -C $(SANITIZED)
	CLRPEEK_BUILD=$(SANITIZED) PYTHONPATH=tests/e2e \
	    $(PYTHON) tools/fuzz.py $(SANITIZED) $(FUZZ_SECONDS) $(ONLY)

# What is released has no sanitizers, and they cannot be linked statically.
test-sanitized: $(SANITIZED)/build.ninja
	@PYTEST_ADDOPTS=--ignore=tests/e2e/test_release.py $(MAKE) test BUILD=$(SANITIZED)

# Only the library and one driver are built with ThreadSanitizer. The usual build makes the cores.
test-threads:
	@tools/packages.sh install build threads
	@$(MAKE) all
	@[ -f $(THREADS)/build.ninja ] || CC=gcc meson setup $(THREADS) -Db_sanitize=thread \
	    -Doptimization=1 -Dtests=disabled -Dembed=disabled
	@ninja -C $(THREADS) tests/drivers/questions
	CLRPEEK_QUESTIONS=$(abspath $(THREADS))/tests/drivers/questions \
	    $(PYTHON) -m pytest tests/e2e/test_questions.py -k on_threads $(PYTEST_OPTIONS)
