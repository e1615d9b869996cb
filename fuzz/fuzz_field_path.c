/* Any text as a path of fields. The steps of one that is taken spell it again. */
#include <string.h>

#include "analysis/objects/path_steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool spell(const cp_path_steps *steps, const char *text)
{
    CP_FOR_EACH(step, steps) {
        if (step != steps->items && !step->is_index && *text++ != '.')
            return false;
        if (!*step->name || strncmp(text, step->name, strlen(step->name)) != 0)
            return false;
        text += strlen(step->name);
    }
    return !*text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_arena arena = {0};
    cp_path_steps steps = {0};
    struct clrpeek_error error;
    const char *text = cp_arena_strndup(&arena, size ? (const char *)data : "", size);
    if (text && !cp_path_parse(text, &arena, &steps, &error) && !spell(&steps, text))
        abort();
    cp_vector_deinit(&steps);
    cp_arena_deinit(&arena);
    return 0;
}
