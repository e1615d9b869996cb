/* Whether a type's fields can be laid out (ECMA-335 II.10.7, II.22.8 and II.22.16). */
#include "ilverify/metadata_checks.h"

enum {
    PACKING_MAX = 128,
    /* What is wrong with these is wrong on every runtime, though most have wider references. */
    REFERENCE_SIZE = 4,
    /* A struct that holds ever deeper instances of itself is found from its own definition. */
    INSTANCE_DEPTH_MAX = 16,
};

static bool is_instance_field(const struct cp_metadata *metadata, uint32_t token)
{
    return cp_token_table(token) == CP_TABLE_FIELD &&
           !(cp_metadata_field_flags(metadata, token) & CP_FIELD_STATIC);
}

static bool holds_inline(struct cp_il_worker *worker, struct cp_il_type *type,
                         const struct cp_il_type *wanted)
{
    const struct cp_metadata *metadata = worker->metadata;
    struct cp_rows fields = cp_metadata_type_fields(metadata, type->definition.token);
    bool holds = false;
    type->searched_for = wanted->definition.token;
    cp_il_descend(worker);
    cp_il_spend(worker, fields.count);
    for (uint32_t i = 0; i < fields.count && !holds; i++) {
        struct cp_definition field = {metadata, cp_rows_token(&fields, i)};
        if (!is_instance_field(metadata, field.token))
            continue;
        struct cp_il_type *held =
            cp_il_as_seen_by(worker, cp_il_declared_signature(worker, field), type);
        if (held->element != CP_ELEMENT_VALUETYPE || held->definition.metadata != metadata)
            continue;
        holds = cp_il_same_definition(held, wanted) ||
                (held->searched_for != wanted->definition.token &&
                 held->depth < INSTANCE_DEPTH_MAX && holds_inline(worker, held, wanted));
    }
    worker->depth--;
    return holds;
}

/* False if the field has none. */
static bool find_offset(const struct cp_metadata *metadata, uint32_t field, uint64_t *offset)
{
    struct cp_rows rows = cp_metadata_find(metadata, CP_COLUMN_FIELD_LAYOUT_FIELD, field);
    if (rows.count)
        *offset = cp_metadata_cell(metadata, CP_COLUMN_FIELD_LAYOUT_OFFSET,
                                   cp_token_row(cp_rows_token(&rows, 0)));
    return rows.count;
}

/* The first pass notes where the references are, and the second what starts within one. */
static void check_offsets(struct cp_il_worker *worker, uint32_t token, bool notes_references)
{
    const struct cp_metadata *metadata = worker->metadata;
    struct cp_rows fields = cp_metadata_type_fields(metadata, token);
    for (uint32_t i = 0; i < fields.count; i++) {
        struct cp_definition field = {metadata, cp_rows_token(&fields, i)};
        if (!is_instance_field(metadata, field.token))
            continue;
        struct cp_il_type *type = cp_il_declared_signature(worker, field);
        uint64_t offset;
        if (!find_offset(metadata, field.token, &offset)) {
            cp_il_require(worker, false, CP_RULE_LAYOUT, field.token, "an offset");
        } else if (notes_references && type->kind == CP_KIND_OBJECT) {
            cp_il_require(worker, offset % REFERENCE_SIZE == 0, CP_RULE_LAYOUT, field.token,
                          "a reference to be aligned");
            cp_il_need(worker, cp_map_put(&worker->declared, offset, type));
        } else if (!notes_references && type->kind != CP_KIND_ANY && type->kind <= CP_KIND_FLOAT) {
            cp_il_require(worker,
                          !cp_map_get(&worker->declared, cp_align_down(offset, REFERENCE_SIZE)),
                          CP_RULE_LAYOUT, field.token, "a number not to overlap a reference");
        }
    }
}

/* What a type with extended layout should have been, or NULL. Its packing and offsets are ignored.
 * A kind that a later runtime adds may have other rules. */
static const char *extended_problem(struct cp_il_worker *worker, const struct cp_il_type *type,
                                    uint32_t token, enum cp_extended_layout kind)
{
    const struct cp_metadata *metadata = worker->metadata;
    if (kind == CP_EXTENDED_UNNAMED)
        return "an ExtendedLayoutAttribute";
    if (kind == CP_EXTENDED_UNKNOWN) {
        cp_il_note_missing(worker, "a kind of extended layout is not known");
        worker->met_unknown = true;
        return NULL;
    }
    if (type->element != CP_ELEMENT_VALUETYPE ||
        cp_metadata_find_attribute(metadata, token, CP_COMPILER_SERVICES, "InlineArrayAttribute")
            .data)
        return "extended layout only on a struct that is no inline array";
    const char *problem = "a struct with extended layout to have a field";
    struct cp_rows fields = cp_metadata_type_fields(metadata, token);
    for (uint32_t i = 0; i < fields.count; i++) {
        struct cp_definition field = {metadata, cp_rows_token(&fields, i)};
        if (!is_instance_field(metadata, field.token))
            continue;
        if (cp_il_declared_signature(worker, field)->kind == CP_KIND_OBJECT)
            return "a struct with extended layout to hold no reference";
        problem = NULL;
    }
    return problem;
}

void cp_il_check_layout(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    const struct cp_metadata *metadata = worker->metadata;
    if (type->element == CP_ELEMENT_VALUETYPE && type->definition.metadata == metadata)
        cp_il_require(worker, !holds_inline(worker, type, type), CP_RULE_LAYOUT, token,
                      "a struct not to contain itself");
    enum cp_extended_layout extended = cp_metadata_extended_layout(metadata, token);
    if (extended) {
        const char *problem = extended_problem(worker, type, token, extended);
        cp_il_require(worker, !problem, CP_RULE_LAYOUT, token, problem);
        return;
    }
    if (!(type->flags & (CP_TYPE_SEQUENTIAL | CP_TYPE_EXPLICIT)))
        return;
    struct cp_rows rows = cp_metadata_find(metadata, CP_COLUMN_CLASS_LAYOUT_PARENT, token);
    uint32_t packing = rows.count ? cp_metadata_cell(metadata, CP_COLUMN_CLASS_LAYOUT_PACKING,
                                                     cp_token_row(cp_rows_token(&rows, 0)))
                                  : 0;
    cp_il_require(worker, packing <= PACKING_MAX && !(packing & (packing - 1)), CP_RULE_LAYOUT,
                  token, "a packing size that is a power of two, up to 128");
    if (!(type->flags & CP_TYPE_EXPLICIT))
        return;
    cp_il_require(worker, !type->arity, CP_RULE_LAYOUT, token,
                  "a generic type not to have explicit layout");
    check_offsets(worker, token, true);
    check_offsets(worker, token, false);
    cp_map_deinit(&worker->declared);
}
