#include "analysis/objects/path_steps.h"

#include <string.h>

/* The names that a compiler makes up may have dots between their angle brackets. */
static size_t measure_name(const char *text)
{
    const char *close = text[0] == '<' ? strchr(text, '>') : NULL;
    size_t skipped = close ? (size_t)(close - text) : 0;
    return skipped + strcspn(text + skipped, ".[");
}

/* 0 unless it starts with an index such as `[3]`. */
static size_t measure_index(const char *text)
{
    size_t digits = strspn(text + 1, "0123456789");
    return digits && text[1 + digits] == ']' ? digits + 2 : 0;
}

cp_status cp_path_parse(const char *text, struct cp_arena *arena, cp_path_steps *steps,
                        struct clrpeek_error *error)
{
    for (const char *rest = text; *rest;) {
        struct cp_path_step step = {.is_index = *rest == '['};
        bool is_joined = step.is_index || rest == text || *rest++ == '.';
        size_t length = step.is_index ? measure_index(rest) : measure_name(rest);
        if (!is_joined || !length)
            return cp_fail(error, CLRPEEK_INVALID,
                           "\"%.200s\" is not a path of fields, such as Key.Length or items[3].Id",
                           text);
        step.index = step.is_index ? strtoull(rest + 1, NULL, 10) : 0;
        step.name = cp_arena_strndup(arena, rest, length);
        if (!step.name || !cp_vector_push(steps, step))
            return cp_fail_no_memory(error);
        rest += length;
    }
    return CLRPEEK_OK;
}
