#include "base/installations.h"

#include <stdio.h>
#include <string.h>

void cp_find_program_folder(const char *program, char folder[PATH_MAX])
{
    const char *search = secure_getenv("PATH");
    for (; search && *search; search += strspn(search, ":")) {
        char path[PATH_MAX];
        int length = (int)strcspn(search, ":");
        snprintf(path, sizeof(path), "%.*s/%s", length, search, program);
        if (access(path, X_OK) == 0 && realpath(path, folder)) {
            *strrchr(folder, '/') = '\0';
            return;
        }
        search += length;
    }
    folder[0] = '\0';
}

void cp_find_dotnet_roots(struct cp_dotnet_roots *roots)
{
    *roots = (struct cp_dotnet_roots){.paths = {secure_getenv("DOTNET_ROOT") ?: "", roots->on_path,
                                                "/usr/share/dotnet", "/usr/lib/dotnet",
                                                "/usr/lib64/dotnet", "/usr/local/share/dotnet",
                                                roots->at_home}};
    cp_find_program_folder("dotnet", roots->on_path);
    const char *home = secure_getenv("HOME");
    if (home && *home)
        snprintf(roots->at_home, sizeof(roots->at_home), "%s/.dotnet", home);
}
