/* The name of a target's program, without its arguments, which may be secrets.
 *
 * A command line cannot be cut at a safe place: a program may rewrite it, and any argument may end
 * in ".dll". So the name is made of the paths of mapped files. The command line only chooses among
 * them, by the options of `dotnet` (src/native/corehost/fxr/command_line.cpp in dotnet/runtime) and
 * of `mono` (mono/mini/driver.c). */
#pragma once

#include "target/source.h"

/* Such as "/app/Shop" or "/usr/bin/mono-sgen /app/Shop.exe"; the assembly is left out if it is
 * unknown. It lasts as long as the source. NULL if the executable is unknown too. */
const char *cp_source_name_program(struct cp_source *source);

/* The path of the executable, or NULL if that is `dotnet`, `mono` or unknown. */
const char *cp_source_find_own_host(const struct cp_source *source);

/* Whether it is a library where .NET or Mono installs its own. */
bool cp_is_framework_path(const char *path);
