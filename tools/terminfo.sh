#!/bin/sh
# Prints a terminal's description as a C string, in the form that ncurses accepts in TERMINFO.
set -e
printf '"%s"\n' "$(tic -I -0 -Q1 -q "$1")" | grep '^"hex:'
