#include "profiler/options.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    EXIT_USAGE = 2
};

static const char USAGE[] =
    "the options, joined by commas, are lcov=FILE, cobertura=FILE, coverage=FILE, assembly=GLOB, "
    "exclude-assembly=GLOB, method=PATTERN, exclude-method=PATTERN, jitdump[=FOLDER] and vtune";

CP_PRINTF(1, 0) static void print(const char *format, va_list arguments)
{
    fputs("clrpeek profiler: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void cp_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
}

void cp_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
    _exit(EXIT_USAGE);
}

/* As strsep, but the commas between a pattern's parentheses are its own. */
static char *next_option(char **rest)
{
    char *option = *rest, *end = option;
    for (int depth = 0; *end && (*end != ',' || depth > 0); end++)
        depth += (*end == '(') - (*end == ')');
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return option;
}

static bool take_filter(struct cp_filter *filter, const char *name, const char *value)
{
    if (strcmp(name, "assembly") == 0) {
        cp_require_memory(cp_vector_push(&filter->assemblies, value));
        return true;
    }
    if (strcmp(name, "method") != 0)
        return false;
    struct clrpeek_pattern *pattern;
    struct clrpeek_error error;
    if (cp_pattern_parse(value, &pattern, &error))
        cp_die("%s", error.message);
    cp_require_memory(cp_vector_push(&filter->methods, pattern));
    return true;
}

static bool take_valued(struct cp_profiler_options *options, const char *name, const char *value)
{
    static const char *const formats[] = {
        [CP_LCOV] = "lcov", [CP_COBERTURA] = "cobertura", [CP_MONO_XML] = "coverage"};
    for (size_t i = 0; i < CP_FORMAT_COUNT; i++) {
        if (strcmp(name, formats[i]) != 0)
            continue;
        if (options->coverage_paths[i])
            cp_die("%s is given twice", name);
        for (size_t j = 0; j < CP_FORMAT_COUNT; j++) {
            if (options->coverage_paths[j] && strcmp(options->coverage_paths[j], value) == 0)
                cp_die("%s and %s are given the same file", formats[j], name);
        }
        options->coverage_paths[i] = value;
        return options->wants_coverage = true;
    }
    if (strcmp(name, "jitdump") == 0)
        return (options->jitdump_folder = value) != NULL;
    return cp_starts_with(name, "exclude-")
               ? take_filter(&options->exclude, name + strlen("exclude-"), value)
               : take_filter(&options->include, name, value);
}

static bool is_empty(const struct cp_filter *filter)
{
    return !filter->assemblies.count && !filter->methods.count;
}

void cp_profiler_options_parse(const char *description, struct cp_profiler_options *options)
{
    const char *colon = strchr(description, ':');
    if (!colon || !colon[1])
        cp_die("nothing was asked for; %s", USAGE);
    char *rest = options->text = strdup(colon + 1);
    cp_require_memory(rest);
    while (rest) {
        char *value = next_option(&rest);
        const char *name = strsep(&value, "=");
        if (!value && strcmp(name, "vtune") == 0)
            options->vtune = true;
        else if (!value && strcmp(name, "jitdump") == 0)
            options->jitdump_folder = "/tmp";
        else if (!value || !*value || !take_valued(options, name, value))
            cp_die("'%s%s%s' is not an option; %s", name, value ? "=" : "", value ? value : "",
                   USAGE);
    }
    if (!options->wants_coverage && !(is_empty(&options->include) && is_empty(&options->exclude)))
        cp_die("filters apply only to coverage; add lcov=, cobertura= or coverage=");
}
