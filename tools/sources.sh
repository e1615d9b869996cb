#!/bin/sh
# The C files under a folder.
cd "$(dirname "$0")/.." && find "$1" -name '*.c' | sort
