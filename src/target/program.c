#include "target/program.h"

#include <strings.h>

#include "base/file.h"
#include "base/text.h"

enum host {
    OWN_HOST, /* an apphost, a single file, or a program that embeds a runtime */
    DOTNET_HOST,
    MONO_HOST,
};

/* A part of the command line. */
struct word {
    const char *text;
    size_t length;
};

static bool ends_with(struct word word, const char *ending)
{
    size_t length = strlen(ending);
    return word.length >= length &&
           strncasecmp(word.text + word.length - length, ending, length) == 0;
}

static struct word whole(const char *text)
{
    return (struct word){text, strlen(text)};
}

static bool is_word(struct word word, const char *text)
{
    return word.length == strlen(text) && strncmp(word.text, text, word.length) == 0;
}

static struct word file_name_of(struct word path)
{
    const char *slash = memrchr(path.text, '/', path.length);
    return slash ? (struct word){slash + 1, path.length - (size_t)(slash + 1 - path.text)} : path;
}

static struct word next_word(struct word word)
{
    const char *text = word.text + word.length;
    text += strspn(text, " ");
    return (struct word){text, strcspn(text, " ")};
}

static bool is_assembly(struct word path)
{
    return ends_with(path, ".dll") || ends_with(path, ".exe");
}

/* The lowest file with code that is no library. A core may not say which mappings hold code. */
static const char *find_executable(const struct cp_source *source)
{
    CP_FOR_EACH(region, &source->regions) {
        if (!cp_region_has_file(region) ||
            !(region->flags & (CP_REGION_EXECUTE | CP_REGION_ACCESS_UNKNOWN)))
            continue;
        const char *name = cp_path_file_name(region->path);
        if (!ends_with(whole(name), ".so") && !strstr(name, ".so.") &&
            !ends_with(whole(name), ".dll"))
            return region->path;
    }
    return NULL;
}

static enum host host_of(struct word path)
{
    struct word name = file_name_of(path);
    if (is_word(name, "dotnet"))
        return DOTNET_HOST;
    return is_word(name, "mono") || is_word(name, "mono-sgen") || is_word(name, "mono-boehm")
               ? MONO_HOST
               : OWN_HOST;
}

static bool takes_value(enum host host, struct word option)
{
    return host == DOTNET_HOST ? cp_starts_with(option.text, "--")
                               : is_word(option, "--config") || is_word(option, "--break");
}

/* The first operand after the host and its options. Empty if the command line starts with no host.
 * A source has the words joined, so spaces in paths make several words of one. */
static struct word find_operand(const char *command, enum host host)
{
    struct word word = {command, 0};
    do
        word = next_word(word);
    while (word.length && host_of(word) != host);
    word = next_word(word);
    if (host == DOTNET_HOST && is_word(word, "exec"))
        word = next_word(word);
    while (*word.text == '-')
        word = next_word(takes_value(host, word) ? next_word(word) : word);
    return word;
}

/* Whether the command line, from `operand` on, gives the end of `path`, and so names that file. */
static bool spells(struct word operand, const char *path)
{
    const char *text = operand.text;
    while (cp_starts_with(text, "./") || cp_starts_with(text, "../"))
        text = strchr(text, '/') + 1;
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const char *tail = slash + (*text != '/');
        size_t length = strlen(tail);
        if (strncmp(text, tail, length) == 0 && (text[length] == ' ' || !text[length]))
            return true;
    }
    return false;
}

/* For a path through a link to a folder. */
static bool shares_file_name(struct word operand, const char *path)
{
    return is_word(file_name_of(operand), cp_path_file_name(path));
}

bool cp_is_framework_path(const char *path)
{
    return ends_with(whole(path), ".dll") &&
           (strstr(path, "/shared/Microsoft.") || strstr(path, "/lib/mono/") ||
            is_word(file_name_of(whole(path)), "mscorlib.dll"));
}

static bool is_own(CP_UNUSED struct word operand, const char *path)
{
    return !cp_is_framework_path(path);
}

/* A core keeps only the first 80 bytes of the command line. */
static bool continues(struct word operand, const char *path)
{
    return *operand.text && cp_starts_with(path, operand.text) && !cp_is_framework_path(path);
}

static bool is_exe(CP_UNUSED struct word operand, const char *path)
{
    return ends_with(whole(path), ".exe");
}

typedef bool assembly_test(struct word operand, const char *path);

/* How many mapped assemblies pass: 0, 1, or 2 for more. */
static unsigned find_assemblies(const struct cp_source *source, assembly_test *passes,
                                struct word operand, const char **found)
{
    *found = NULL;
    CP_FOR_EACH(region, &source->regions) {
        const char *path = region->path;
        if (!cp_region_has_file(region) || !is_assembly(whole(path)) || !passes(operand, path))
            continue;
        if (*found && strcmp(*found, path) != 0)
            return 2;
        *found = path;
    }
    return *found != NULL;
}

/* Empty if it is unknown. */
static struct word find_entry_assembly(const struct cp_source *source, enum host host)
{
    const char *command = source->command ? source->command : "", *found;
    struct word operand = find_operand(command, host);
    assembly_test *const tests[] = {spells, shares_file_name, continues, is_own,
                                    host == MONO_HOST ? is_exe : NULL};
    for (size_t i = 0; i < CP_COUNT_OF(tests) && tests[i]; i++) {
        if (find_assemblies(source, tests[i], operand, &found) == 1)
            return whole(found);
    }
    /* Before any of the program is loaded, as when `record` has just started it, nothing can have
     * rewritten the command line. */
    bool is_starting = source->live && !find_assemblies(source, is_own, operand, &found);
    return is_starting && is_assembly(operand) ? operand : whole("");
}

const char *cp_source_find_own_host(const struct cp_source *source)
{
    const char *executable = find_executable(source);
    return executable && host_of(whole(executable)) == OWN_HOST ? executable : NULL;
}

const char *cp_source_name_program(struct cp_source *source)
{
    const char *executable = find_executable(source);
    enum host host = executable ? host_of(whole(executable)) : OWN_HOST;
    struct word assembly = host == OWN_HOST ? whole("") : find_entry_assembly(source, host);
    if (!assembly.length)
        return executable;
    return cp_arena_printf(&source->arena, "%s %.*s", executable, (int)assembly.length,
                           assembly.text);
}
