#include "symbols/frameworks.h"

#include <glob.h>
#include <limits.h>

#include "base/allocation.h"
#include "base/installations.h"
#include "base/text.h"

enum {
    FIRST_DOTNET_MAJOR = 8,
    ROLL_FORWARD_MAX = 8,
};

bool cp_is_built_for_mono(const struct cp_metadata *assembly)
{
    uint32_t row = cp_token_row(cp_core_reference(assembly));
    const char *core = row ? cp_metadata_cell_string(assembly, CP_COLUMN_ASSEMBLY_REF_NAME, row)
                           : cp_metadata_assembly_name(assembly);
    return strcmp(core, "mscorlib") == 0;
}

static bool add_mono(struct cp_references *references)
{
    char folder[PATH_MAX];
    cp_find_program_folder("mono", folder);
    static const char *const parts[] = {"4.5", "4.5/Facades"};
    for (size_t i = 0; i < CP_COUNT_OF(parts); i++) {
        const char *path = cp_arena_printf(&references->arena, "%s/../lib/mono/%s",
                                           *folder ? folder : "/usr/bin", parts[i]);
        if (!path || !cp_references_add_folder(references, path, NULL))
            return false;
    }
    return true;
}

/* Adds each shared framework of that major version under `root`. */
static bool add_dotnet_version(struct cp_references *references, const char *root, uint32_t major,
                               bool *found)
{
    CP_WATCH_FOR_ENOMEM();
    const char *pattern = cp_arena_printf(&references->arena, "%s/shared/*/%u.*", root, major);
    if (!pattern)
        return false;
    glob_t matches = {0};
    *found = glob(pattern, GLOB_ONLYDIR, NULL, &matches) == 0;
    bool added = true;
    for (size_t i = matches.gl_pathc; i-- > 0 && added;)
        added = cp_references_add_folder(references, matches.gl_pathv[i], NULL);
    globfree(&matches);
    return added;
}

/* The installation of .NET that has the file in one of its frameworks or SDKs, or "". */
static void find_own_root(const char *path, char root[PATH_MAX])
{
    if (!realpath(path, root))
        root[0] = '\0';
    char *end = root;
    for (char *slash = strchr(root, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (cp_starts_with(slash, "/shared/Microsoft.") || cp_starts_with(slash, "/sdk/"))
            end = slash;
    }
    *end = '\0';
}

static bool add_dotnet(struct cp_references *references, const struct cp_metadata *assembly,
                       const char *path)
{
    char own[PATH_MAX];
    find_own_root(path, own);
    struct cp_dotnet_roots installed;
    cp_find_dotnet_roots(&installed);
    const char *roots[1 + CP_DOTNET_ROOT_COUNT] = {own};
    memcpy((void *)&roots[1], (const void *)installed.paths, sizeof(installed.paths));
    uint32_t wanted = cp_metadata_cell(assembly, CP_COLUMN_ASSEMBLY_REF_MAJOR,
                                       cp_token_row(cp_core_reference(assembly)));
    uint32_t first = (uint32_t)cp_max(wanted, FIRST_DOTNET_MAJOR);
    bool found = false;
    for (size_t i = 0; i < CP_COUNT_OF(roots); i++) {
        for (uint32_t major = first; *roots[i] && !found && major <= first + ROLL_FORWARD_MAX;
             major++) {
            if (!add_dotnet_version(references, roots[i], major, &found))
                return false;
        }
    }
    return true;
}

bool cp_references_add_framework(struct cp_references *references,
                                 const struct cp_metadata *assembly, const char *path,
                                 bool for_mono)
{
    return for_mono ? add_mono(references) : add_dotnet(references, assembly, path);
}
