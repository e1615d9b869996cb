/* Any text as a pattern. What follows its NUL, if anything, is an assembly to match it against. */
#include "symbols/assembly.h"
#include "symbols/pattern.h"

enum {
    ROWS_TRIED = 50
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Every part of a pattern is tried even without an assembly, on `void M(int, char*)`. */
static void match_made_up(const struct clrpeek_pattern *pattern)
{
    static const uint8_t signature[] = {
        0, 2, CP_ELEMENT_VOID, CP_ELEMENT_I4, CP_ELEMENT_PTR, CP_ELEMENT_CHAR};
    static const struct cp_metadata no_rows;
    struct cp_arena arena = {0};
    struct cp_method_def method = {.metadata = &no_rows};
    if (cp_sig_decode_method((struct cp_span){signature, sizeof(signature)}, &arena,
                             &method.signature) == CLRPEEK_OK)
        cp_pattern_matches_arguments(pattern, &method);
    cp_pattern_matches_class(pattern, &no_rows, 0);
    cp_pattern_matches_name(pattern, "M");
    cp_arena_deinit(&arena);
}

static void match_rows(const struct clrpeek_pattern *pattern, const struct cp_metadata *metadata)
{
    struct cp_arena arena = {0};
    for (uint32_t row = 0; row < ROWS_TRIED; row++) {
        struct cp_method_def method;
        if (cp_method_def_read(metadata, cp_token(CP_TABLE_METHOD, row), &arena, &method))
            continue;
        cp_pattern_matches_class(pattern, metadata, method.type);
        cp_pattern_matches_arguments(pattern, &method);
    }
    cp_arena_deinit(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CP_AUTO_TEXT struct cp_text copy = {0};
    cp_text_append_bytes(&copy, (const char *)data, strnlen((const char *)data, size));
    const char *text = copy.data;
    struct clrpeek_pattern *pattern;
    if (!text || cp_pattern_parse(text, &pattern, NULL) != CLRPEEK_OK)
        return 0;
    match_made_up(pattern);
    struct cp_assembly *assembly;
    if (cp_assembly_open(cp_span_from((struct cp_span){data, size}, strlen(text) + 1),
                         CP_IMAGE_FILE, NULL, NULL, &assembly, NULL) == CLRPEEK_OK) {
        match_rows(pattern, cp_assembly_metadata(assembly));
        cp_assembly_close(assembly);
    }
    cp_pattern_free(pattern);
    return 0;
}
