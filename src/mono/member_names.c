#include "mono/member_names.h"

#include "symbols/csharp_names.h"

enum {
    LOCALS_SIGNATURE = 0x07
};

static struct cp_type_arguments spell_all(struct cp_arena *arena,
                                          const struct cp_metadata *metadata,
                                          const struct cp_sig_type *types, uint32_t count)
{
    const char **names = cp_arena_new(arena, const char *, count);
    for (uint32_t i = 0; names && i < count; i++) {
        CP_AUTO_TEXT struct cp_text name = {0};
        cp_name_sig_type(&name, &(struct cp_name_scope){.metadata = metadata}, &types[i]);
        names[i] = cp_text_keep(&name, arena);
    }
    return (struct cp_type_arguments){names, names ? count : 0};
}

/* But for its first byte, an instantiation is written as a list of locals is. */
static struct cp_type_arguments
spell_instantiation(struct cp_arena *arena, const struct cp_metadata *metadata, uint32_t row)
{
    struct cp_span blob = cp_metadata_cell_blob(metadata, CP_COLUMN_METHOD_SPEC_ARGUMENTS, row);
    uint8_t *copy = blob.size ? cp_arena_copy(arena, blob.data, blob.size) : NULL;
    struct cp_sig_locals list;
    if (copy)
        copy[0] = LOCALS_SIGNATURE;
    if (!copy || cp_sig_decode_locals((struct cp_span){copy, blob.size}, arena, &list))
        return (struct cp_type_arguments){0};
    return spell_all(arena, metadata, list.types, list.count);
}

static void append_reference(struct cp_text *text, struct cp_arena *arena,
                             struct cp_name_scope scope, uint32_t row)
{
    const struct cp_metadata *metadata = scope.metadata;
    uint32_t parent = cp_metadata_cell_token(metadata, CP_COLUMN_MEMBER_REF_PARENT, row);
    struct cp_sig_type owner = {.element = CP_ELEMENT_CLASS, .token = parent};
    struct cp_sig_method signature;
    if (cp_sig_decode_method(cp_metadata_cell_blob(metadata, CP_COLUMN_MEMBER_REF_SIGNATURE, row),
                             arena, &signature) ||
        (cp_token_table(parent) == CP_TABLE_TYPE_SPEC &&
         cp_sig_decode_type(
             cp_metadata_cell_blob(metadata, CP_COLUMN_TYPE_SPEC_SIGNATURE, cp_token_row(parent)),
             arena, &owner))) {
        text->failed = true;
        return;
    }
    cp_name_sig_type(text, &(struct cp_name_scope){.metadata = metadata}, &owner);
    cp_text_printf(text, ".%s", cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, row));
    for (size_t i = 0; i < scope.method_arguments.count; i++) {
        cp_text_append(text, i ? ", " : "<");
        cp_text_append_known(text, scope.method_arguments.names[i]);
    }
    cp_text_append(text, scope.method_arguments.count ? ">" : "");
    scope.type_arguments = spell_all(arena, metadata, owner.arguments, owner.argument_count);
    cp_name_parameters(text, &scope, &signature);
}

void cp_mono_name_member(struct cp_text *text, const struct cp_metadata *metadata, uint32_t token)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_name_scope scope = {.metadata = metadata};
    if (cp_token_table(token) == CP_TABLE_METHOD_SPEC) {
        scope.method_arguments = spell_instantiation(&arena, metadata, cp_token_row(token));
        token = cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_SPEC_METHOD, cp_token_row(token));
    }
    if (cp_token_table(token) == CP_TABLE_MEMBER_REF)
        append_reference(text, &arena, scope, cp_token_row(token));
    else
        cp_name_method_def(text, &scope, token);
}
