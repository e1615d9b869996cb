/* Where .NET and Mono may be installed on this machine. Nothing here is known to exist. */
#pragma once

#include <limits.h>

#include "base/common.h"

/* The folder that holds the real file of a program on PATH, or "". */
void cp_find_program_folder(const char *program, char folder[PATH_MAX]);

enum {
    CP_DOTNET_ROOT_COUNT = 7
};

/* The folders that hold `dotnet` and `shared`, the likeliest first. Some are "". */
struct cp_dotnet_roots {
    const char *paths[CP_DOTNET_ROOT_COUNT];
    char on_path[PATH_MAX], at_home[PATH_MAX];
};

void cp_find_dotnet_roots(struct cp_dotnet_roots *roots);
