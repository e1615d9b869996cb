#!/bin/sh
# linked_licences.sh SYSROOT PACKAGE...: prints C that holds the notices of these Debian packages.
# SYSROOT is empty for those that are installed on this machine.
set -eu
root=$1
shift
command -v dpkg-query >/dev/null ||
    { echo "The static executable is built on Debian, whose notices it holds." >&2 && exit 1; }

architecture=
[ -n "$root" ] || architecture=:$(dpkg --print-architecture)
text=$(mktemp)
trap 'rm "$text"' EXIT
{
    for package; do
        dpkg-query --admindir="$root/var/lib/dpkg" -W \
            -f '\n==== ${Package}, from ${source:Package} ${source:Version} ====\n\n' \
            "$package$architecture"
        cat "$root/usr/share/doc/$package/copyright"
    done
    # Version 3 of the LGPL is a supplement to the GPL.
    for licence in LGPL-2.1 LGPL-3 GPL-3; do
        printf '\n==== %s ====\n\n' $licence
        cat /usr/share/common-licenses/$licence
    done
} >"$text"

echo 'const unsigned char linked_licences[] = {'
"$(dirname "$0")/../tools/embed.sh" "$text"
echo '};'
