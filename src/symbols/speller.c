#include "symbols/speller.h"

#include "format/metadata.h"

enum {
    SIGNATURE_BYTES_MAX = 4 * CP_TEXT_MAX
};

struct cp_speller cp_speller_over(struct cp_text *text, const struct cp_name_scope *scope)
{
    static const struct cp_metadata no_rows;
    struct cp_speller speller = {
        .text = text, .scope = *scope, .signature_bytes_left = SIGNATURE_BYTES_MAX};
    if (!scope->metadata)
        speller.scope.metadata = &no_rows;
    return speller;
}

void cp_speller_deinit(struct cp_speller *speller)
{
    cp_arena_deinit(&speller->arena);
}

bool cp_speller_require(struct cp_speller *speller, bool condition)
{
    speller->text->failed |= !condition;
    return !speller->text->failed;
}

bool cp_speller_afford(struct cp_speller *speller, struct cp_span signature)
{
    if (!cp_speller_require(speller, signature.size <= speller->signature_bytes_left))
        return false;
    speller->signature_bytes_left -= signature.size;
    return true;
}

bool cp_speller_decode_type_spec(struct cp_speller *speller, uint32_t token,
                                 struct cp_sig_type *type)
{
    struct cp_span blob = cp_metadata_cell_blob(speller->scope.metadata,
                                                CP_COLUMN_TYPE_SPEC_SIGNATURE, cp_token_row(token));
    return cp_speller_afford(speller, blob) &&
           cp_speller_require(speller, !cp_sig_decode_type(blob, &speller->arena, type));
}

void cp_spell_generic_argument(struct cp_speller *speller, uint32_t owner,
                               struct cp_type_arguments arguments, uint32_t index,
                               const char *unknown)
{
    const char *name = index < arguments.count ? arguments.names[index] : NULL;
    if (!name)
        name = cp_metadata_generic_name(speller->scope.metadata, owner, index);
    if (*name)
        cp_text_append(speller->text, name);
    else
        cp_text_printf(speller->text, "%s%u", unknown, index);
}

void cp_spell_variable(struct cp_speller *speller, const struct cp_sig_type *type)
{
    const struct cp_name_scope *scope = &speller->scope;
    if (type->element == CP_ELEMENT_VAR)
        cp_spell_generic_argument(speller, scope->type, scope->type_arguments, type->number, "!");
    else
        cp_spell_generic_argument(speller, scope->method, scope->method_arguments, type->number,
                                  "!!");
}
