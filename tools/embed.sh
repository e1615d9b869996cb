#!/bin/sh
# Prints a text file as the initialiser of a C array that ends with a NUL.
set -e
od -An -v -tu1 "$1" | sed 's/[0-9][0-9]*/&,/g'
echo 0
