#!/bin/sh
# The Debian 12 packages that the project needs.
#   packages.sh install GROUP...  installs those that are missing
#   packages.sh check             says what is missing for a build, on any distribution
#   packages.sh check_conda       says how to get a client for conda-forge, unless there is one
set -eu

packages_of() {
    case $1 in
    build) echo gcc libc6-dev meson ninja-build pkgconf libdw-dev libelf-dev zlib1g-dev \
        libiberty-dev libjansson-dev libcapstone-dev libncurses-dev libprotobuf-c-dev \
        libcurl4-openssl-dev libedit-dev libsqlite3-dev libxxhash-dev libzstd-dev ncurses-bin \
        libmd-dev protobuf-c-compiler ;;
    demo) echo python3 ca-certificates libssl3 libstdc++6 ;;
    demo-mono) echo mono-mcs mono-runtime ;;
    test) echo "$(packages_of demo)" g++ gdb libcmocka-dev python3-pytest python3-pytest-xdist \
        util-linux mount musl procps chromium chromium-driver python3-selenium \
        python3-pyte python3-fastjsonschema golang-go linux-perf lcov zstd debuginfod strace openssl \
        "$(packages_of mono)" "$(packages_of static)" "$(packages_of deb)" "$(packages_of abi)" \
        bash-completion zsh fish man-db git bindfs patchelf postgresql-15 libicu72 ;;
    threads) echo "$(packages_of demo)" python3-pytest python3-fastjsonschema util-linux \
        libtsan2 "$(packages_of mono)" ;;
    static) echo libbz2-dev liblzma-dev ;;
    deb) echo dpkg-dev libmono-2.0-dev ;;
    abi) echo abigail-tools libmono-2.0-dev ;;
    mono) echo mono-devel mono-utils mono-csharp-shell libmono-2.0-dev libmono-profiler
        [ "$(uname -m)" != x86_64 ] || echo mono-runtime-boehm ;;
    bench) echo "$(packages_of demo)" g++ time python3-pytest python3-fastjsonschema \
        util-linux postgresql-15 libicu72 "$(packages_of mono)" ;;
    readme) echo python3 debootstrap util-linux mount ;;
    lint) echo g++ binutils clang clang-format clang-tidy libclang-rt-dev libcmocka-dev flake8 \
        mypy libmono-2.0-dev ;;
    cross-arm64) echo python3 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user ;;
    guest) echo "$(packages_of demo)" "$(packages_of cross-arm64)" g++-aarch64-linux-gnu g++ \
        qemu-system-arm cpio python3-pytest python3-pytest-xdist python3-fastjsonschema \
        mono-mcs libmono-system-net-http4.0-cil "$(packages_of deb)" ;;
    # Not for this machine: tools/sysroot.py unpacks their arm64 builds.
    sysroot) echo libc6-dev libdw-dev libelf-dev zlib1g-dev libiberty-dev libjansson-dev \
        libcapstone-dev libncurses-dev libprotobuf-c-dev libcurl4-openssl-dev libedit-dev \
        libsqlite3-dev libxxhash-dev libzstd-dev libmd-dev libbz2-dev liblzma-dev libcmocka-dev \
        libgcc-12-dev libstdc++6 libssl3 libmono-2.0-dev mono-runtime mono-utils \
        libmono-system-core4.0-cil libmono-system-net-http4.0-cil libmono-profiler \
        busybox-static dash coreutils util-linux mount libc-bin ncurses-base gdb-minimal strace \
        binutils musl procps zstd python3-pytest python3-fastjsonschema python3-pyte ;;
    *) echo "packages.sh: no group '$1'" >&2 && exit 2 ;;
    esac
}

have() {
    command -v "$1" >/dev/null
}

install() {
    wanted=$(for group; do packages_of "$group"; done)
    if ! have apt-get; then
        echo "No apt here, so assuming that the equivalents of these are installed:" $wanted >&2
        return
    fi
    missing=
    for package in $wanted; do
        [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | head -n 1)" = \
            installed ] || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    if [ -n "$sudo" ] && ! have sudo; then
        echo "Packages are missing. As root, run: apt-get install$missing" >&2
        exit 1
    fi
    echo "Installing:$missing" >&2
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
}

check() {
    missing=
    compiler=${CC:-cc}
    for tool in "${compiler%% *}" meson ninja pkg-config protoc-c tic; do
        have "$tool" || missing="$missing $tool"
    done
    if [ -z "$missing" ]; then
        for library in libdw libelf zlib libzstd libxxhash jansson capstone ncursesw \
            libprotobuf-c libcurl libedit libmd sqlite3; do
            pkg-config --exists $library || missing="$missing $library"
        done
        [ -f "$($compiler -print-file-name=libiberty.a)" ] || missing="$missing libiberty"
    fi
    [ -n "$missing" ] || return 0
    echo "Cannot build without:$missing" >&2
    echo "On Debian or Ubuntu, 'make demo' installs what is missing; or run:" >&2
    echo "  sudo apt-get install $(packages_of build)" >&2
    exit 1
}

check_conda() {
    ! { have micromamba || have mamba || have conda; } || return 0
    echo "This needs Mono 6.12 and ittapi, which Debian lacks and conda-forge has." >&2
    echo "Put micromamba on PATH (mamba or conda will do), and try again. It is one file:" >&2
    echo "  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
}

"$@"
