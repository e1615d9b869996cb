#include "target/stores/folders.h"

#include <glob.h>

#include "base/allocation.h"
#include "base/file.h"
#include "base/installations.h"
#include "base/text.h"

#define ANY "/*"

/* Where runtimes keep their files within a place. */
struct runtime_layout {
    const char *folder;
    const char *pattern; /* within that */
    const char *flavour; /* if set, the pattern starts with the version of a release */
};

static const struct runtime_layout DOTNET_FOLDERS[] = {
    {"/shared/Microsoft.NETCore.App", ANY, "shared"},
    {"/shared/Microsoft.AspNetCore.App", ANY, "shared"},
    {"/host/fxr", ANY, NULL},
    {"", "", NULL},
};

/* The name of each ends with a runtime identifier, as does that of the one folder in "runtimes". */
static const struct runtime_layout PACK_FOLDERS[] = {
    {"/microsoft.netcore.app.runtime.", ANY "/runtimes" ANY "/native", NULL},
    {"/microsoft.netcore.app.runtime.", ANY "/runtimes" ANY "/lib" ANY, NULL},
    {"/microsoft.aspnetcore.app.runtime.", ANY "/runtimes" ANY "/lib" ANY, NULL},
};

static const struct runtime_layout MONO_FOLDERS[] = {
    {"/bin", "", NULL},
    {"/lib", "", NULL},
    {"/lib/mono/4.5", "", NULL},
    {"/lib/mono/4.5/Facades", "", NULL},
};

/* Where a package keeps them, under a folder for each version. */
static const char *const PACKAGE_FOLDERS[] = {
    ANY "/lib" ANY,
    ANY "/runtimes" ANY "/lib" ANY,
    ANY "/runtimes" ANY "/native",
};

/* NULL if it is not set, or is empty. */
static const char *setting(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && *value ? value : NULL;
}

static const char *setting_or_home(struct cp_folders *folders, const char *variable,
                                   const char *at_home)
{
    const char *given = setting(variable), *home = setting("HOME");
    if (given)
        return cp_arena_strdup(&folders->arena, given);
    return home ? cp_arena_printf(&folders->arena, "%s/%s", home, at_home) : NULL;
}

const char *cp_folders_symbol_cache(struct cp_folders *folders)
{
    if (!folders->cache)
        folders->cache = setting_or_home(folders, "CLRPEEK_SYMBOL_CACHE", ".dotnet/symbolcache");
    return folders->cache;
}

/* Takes a folder that exists, once. */
static void add_place(struct cp_folders *folders, const char *path)
{
    char real[PATH_MAX];
    if (!path || !realpath(path, real))
        return;
    CP_FOR_EACH(known, &folders->places) {
        if (strcmp(*known, real) == 0)
            return;
    }
    const char *kept = cp_arena_strdup(&folders->arena, real);
    if (!kept || !cp_vector_push(&folders->places, kept))
        cp_allocation_failed();
}

static void add_usual_places(struct cp_folders *folders)
{
    struct cp_dotnet_roots roots;
    cp_find_dotnet_roots(&roots);
    for (size_t i = 0; i < CP_COUNT_OF(roots.paths); i++)
        add_place(folders, roots.paths[i]);
    add_place(folders, setting_or_home(folders, "NUGET_PACKAGES", ".nuget/packages"));
    char mono[PATH_MAX];
    cp_find_program_folder("mono", mono);
    if (*mono)
        add_place(folders, cp_arena_printf(&folders->arena, "%s/..", mono));
}

static void list_places(struct cp_folders *folders)
{
    if (folders->has_places)
        return;
    folders->has_places = true;
    const char *given = secure_getenv("CLRPEEK_SEARCH_PATH");
    if (!given)
        add_usual_places(folders);
    for (; given && *given; given += strspn(given, ":")) {
        size_t length = strcspn(given, ":");
        add_place(folders, cp_arena_strndup(&folders->arena, given, length));
        given += length;
    }
}

/* The paths that match `pattern` within `folder`, whose own name is taken literally. */
static void match(const char *folder, const char *pattern, glob_t *matches)
{
    CP_AUTO_TEXT struct cp_text whole = {0};
    for (; *folder; folder++) {
        if (strchr("*?[\\", *folder))
            cp_text_append(&whole, "\\");
        cp_text_append_bytes(&whole, folder, 1);
    }
    cp_text_append(&whole, pattern);
    CP_WATCH_FOR_ENOMEM();
    if (!whole.failed)
        glob(whole.data, GLOB_ONLYDIR | GLOB_NOSORT, NULL, matches);
}

static void add_runtime_folders(struct cp_folders *folders, const char *place,
                                const struct runtime_layout *layout)
{
    const char *base = cp_arena_printf(&folders->arena, "%s%s", place, layout->folder);
    if (!base)
        return;
    CP_CLEANUP(globfree) glob_t matches = {0};
    match(base, layout->pattern, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        struct cp_runtime_folder folder = {
            .path = cp_arena_strdup(&folders->arena, matches.gl_pathv[i])};
        if (layout->flavour) {
            const char *version = matches.gl_pathv[i] + strlen(base) + 1;
            folder.release = cp_arena_printf(&folders->arena, "%s/%s/%.*s", place, layout->flavour,
                                             (int)strcspn(version, "/"), version);
        }
        if (!folder.path || !cp_vector_push(&folders->runtime_folders, folder))
            return;
    }
}

static void add_packs(struct cp_folders *folders, const char *place, const char *system)
{
    const char *id = cp_arena_printf(&folders->arena, "%s-%s", system, folders->cpu->runtime_id);
    for (size_t i = 0; id && i < CP_COUNT_OF(PACK_FOLDERS); i++) {
        const char *folder = cp_arena_printf(&folders->arena, "%s%s", PACK_FOLDERS[i].folder, id);
        if (folder)
            add_runtime_folders(folders, place,
                                &(struct runtime_layout){folder, PACK_FOLDERS[i].pattern, id});
    }
}

cp_runtime_folders *cp_folders_of_runtimes(struct cp_folders *folders)
{
    list_places(folders);
    for (size_t i = 0; !folders->has_runtime_folders && i < folders->places.count; i++) {
        const char *place = folders->places.items[i];
        for (size_t row = 0; row < CP_COUNT_OF(DOTNET_FOLDERS); row++)
            add_runtime_folders(folders, place, &DOTNET_FOLDERS[row]);
        add_packs(folders, place, "linux");
        add_packs(folders, place, "linux-musl");
        for (size_t row = 0; row < CP_COUNT_OF(MONO_FOLDERS); row++)
            add_runtime_folders(folders, place, &MONO_FOLDERS[row]);
    }
    folders->has_runtime_folders = true;
    return &folders->runtime_folders;
}

static void list_packages(struct cp_folders *folders)
{
    if (folders->has_packages)
        return;
    folders->has_packages = true;
    list_places(folders);
    CP_FOR_EACH(place, &folders->places) {
        CP_CLEANUP(globfree) glob_t matches = {0};
        match(*place, ANY, &matches);
        for (size_t i = 0; i < matches.gl_pathc; i++) {
            const char *package = cp_arena_strdup(&folders->arena, matches.gl_pathv[i]);
            if (!package || !cp_vector_push(&folders->packages, package))
                return;
        }
    }
}

/* Whether `words` are whole words of `name`, in which dots part the words. */
static bool has_words(const char *name, const char *words)
{
    size_t length = strlen(words);
    for (const char *at = name; length && (at = strstr(at, words)); at++) {
        if ((at == name || at[-1] == '.') && (at[length] == '\0' || at[length] == '.'))
            return true;
    }
    return false;
}

/* NuGet names a package's folder in lower case. "Npgsql.dll" gives "npgsql", and "libSkiaSharp.so"
 * gives "skiasharp". */
static void name_as_package(const char *file, size_t stem_length, struct cp_text *words)
{
    size_t start =
        cp_starts_with(file, "lib") && strcmp(file + stem_length, ".so") == 0 ? strlen("lib") : 0;
    for (size_t i = start; i < stem_length; i++) {
        char lower = cp_ascii_lower(file[i]);
        cp_text_append_bytes(words, &lower, 1);
    }
}

static bool visit_matches(const char *folder, const char *pattern,
                          bool (*visit)(void *context, const char *folder), void *context)
{
    CP_CLEANUP(globfree) glob_t matches = {0};
    match(folder, pattern, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        if (visit(context, matches.gl_pathv[i]))
            return true;
    }
    return false;
}

void cp_folders_visit_packages(struct cp_folders *folders, const char *name,
                               bool (*visit)(void *context, const char *folder), void *context)
{
    const char *suffix = strrchr(name, '.');
    size_t stem_length = suffix ? (size_t)(suffix - name) : 0;
    CP_AUTO_TEXT struct cp_text words = {0};
    name_as_package(name, stem_length, &words);
    if (!words.data || words.failed)
        return;
    list_packages(folders);
    CP_FOR_EACH(package, &folders->packages) {
        /* Humanizer.dll is in humanizer.core, and Dapper.Contrib.dll may be in dapper. */
        const char *id = cp_path_file_name(*package);
        if (!has_words(id, words.data) && !has_words(words.data, id))
            continue;
        for (size_t i = 0; i < CP_COUNT_OF(PACKAGE_FOLDERS); i++) {
            if (visit_matches(*package, PACKAGE_FOLDERS[i], visit, context))
                return;
        }
    }
    CP_FOR_EACH(place, &folders->places) {
        CP_AUTO_TEXT struct cp_text folder = {0};
        cp_text_printf(&folder, "%s/lib/mono/gac/%.*s", *place, (int)stem_length, name);
        if (!folder.failed && visit_matches(folder.data, ANY, visit, context))
            return;
    }
}

void cp_folders_deinit(struct cp_folders *folders)
{
    cp_vector_deinit(&folders->places);
    cp_vector_deinit(&folders->runtime_folders);
    cp_vector_deinit(&folders->packages);
    cp_arena_deinit(&folders->arena);
}
