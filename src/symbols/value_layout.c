#include "symbols/value_layout.h"

#include "symbols/primitives.h"

enum {
    WORD = 8,
    NESTING_MAX = 64,
    WORK_MAX = 256 * 1024, /* fields and bytes of their signatures, in one value */
    SIZE_MAX_BYTES = 1 << 27,
    NO_PACKING = 128,

    TYPE_LAYOUT_MASK = 0x18,
    TYPE_AUTO_LAYOUT = 0,
    TYPE_SEQUENTIAL_LAYOUT = 0x8,
    TYPE_EXPLICIT_LAYOUT = 0x10,
};

struct builder {
    const struct cp_type_resolver *resolver;
    const struct cp_call_convention *convention;
    enum cp_layout_rules rules;
    unsigned depth;
    uint64_t work;
};

/* A struct while its fields are placed. */
struct placement {
    struct cp_value_layout *fields;
    uint32_t count;
    uint32_t kind, packing, declared_size; /* from the metadata */
    uint64_t size, alignment;
    bool has_references;
};

/* Structs that CoreCLR aligns more than their fields ask. */
static const struct aligned_struct {
    const char *name_space, *name;
    uint32_t alignment;
    bool is_vector;
} ALIGNED_STRUCTS[] = {
    {"System", "Int128", 16, false},
    {"System", "UInt128", 16, false},
    {"System.Runtime.Intrinsics", "Vector64`1", 8, true},
    {"System.Runtime.Intrinsics", "Vector128`1", 16, true},
    {"System.Runtime.Intrinsics", "Vector256`1", 32, true},
    {"System.Runtime.Intrinsics", "Vector512`1", 64, true},
};

static cp_status lay_out(struct builder *builder, const struct cp_closed_type *type,
                         struct cp_value_layout *layout);

static cp_status refuse(const struct builder *builder, cp_status status,
                        struct cp_definition definition, const char *reason)
{
    return cp_fail(builder->resolver->error, status, "%s of %s %s",
                   cp_metadata_type_name(definition.metadata, definition.token),
                   cp_metadata_module_name(definition.metadata), reason);
}

/* A cell of the row that `owner` has in a table sorted by `key`, or 0. */
static uint32_t owned_cell(const struct cp_metadata *metadata, enum cp_column key, uint32_t owner,
                           enum cp_column column)
{
    struct cp_rows rows = cp_metadata_find(metadata, key, owner);
    return rows.count ? cp_metadata_cell(metadata, column, cp_token_row(cp_rows_token(&rows, 0)))
                      : 0;
}

static cp_status lay_out_field(struct builder *builder, const struct cp_closed_type *owner,
                               uint32_t token, struct cp_value_layout *field)
{
    const struct cp_metadata *metadata = owner->definition.metadata;
    struct cp_span blob = cp_metadata_field_signature(metadata, token);
    builder->work += blob.size;
    if (builder->work > WORK_MAX)
        return refuse(builder, CLRPEEK_LIMIT, owner->definition, "has too many fields");
    struct cp_sig_type type;
    if (cp_sig_decode_field(blob, builder->resolver->arena, &type) != CLRPEEK_OK)
        return refuse(builder, CLRPEEK_CORRUPT, owner->definition, "has a damaged field");

    struct cp_closed_type closed;
    struct cp_type_context context = {.metadata = metadata, .type_arguments = owner->arguments};
    cp_status status = cp_close_type(builder->resolver, &context, &type, &closed);
    if (!status)
        status = lay_out(builder, &closed, field);
    if (!status && !field->size)
        return refuse(builder, CLRPEEK_CORRUPT, owner->definition, "has a damaged field");
    field->offset =
        owned_cell(metadata, CP_COLUMN_FIELD_LAYOUT_FIELD, token, CP_COLUMN_FIELD_LAYOUT_OFFSET);
    return status;
}

static cp_status read_struct(struct builder *builder, const struct cp_closed_type *type,
                             struct placement *placement)
{
    const struct cp_metadata *metadata = type->definition.metadata;
    uint32_t token = type->definition.token;
    uint32_t packing =
        owned_cell(metadata, CP_COLUMN_CLASS_LAYOUT_PARENT, token, CP_COLUMN_CLASS_LAYOUT_PACKING);
    struct cp_rows rows = cp_metadata_type_fields(metadata, token);
    builder->work += rows.count;
    if (builder->work > WORK_MAX)
        return refuse(builder, CLRPEEK_LIMIT, type->definition, "has too many fields");
    if (packing & (packing - 1))
        return refuse(builder, CLRPEEK_CORRUPT, type->definition, "has an impossible packing");
    *placement = (struct placement){
        .fields = cp_arena_new(builder->resolver->arena, struct cp_value_layout, rows.count),
        .kind = cp_metadata_cell(metadata, CP_COLUMN_TYPE_DEF_FLAGS, cp_token_row(token)) &
                TYPE_LAYOUT_MASK,
        .packing = packing ? packing : NO_PACKING,
        .declared_size =
            owned_cell(metadata, CP_COLUMN_CLASS_LAYOUT_PARENT, token, CP_COLUMN_CLASS_LAYOUT_SIZE),
        .alignment = 1,
    };
    if (!placement->fields)
        return cp_fail_no_memory(builder->resolver->error);

    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t field = cp_rows_token(&rows, i);
        if (cp_metadata_field_flags(metadata, field) & CP_FIELD_STATIC)
            continue;
        struct cp_value_layout *layout = &placement->fields[placement->count++];
        cp_status status = lay_out_field(builder, type, field, layout);
        if (status)
            return status;
        placement->has_references |= layout->has_references;
    }
    return CLRPEEK_OK;
}

static void append_field(struct placement *placement, struct cp_value_layout *field,
                         uint64_t alignment)
{
    placement->size = cp_align_up(placement->size, alignment);
    field->offset = (uint32_t)placement->size;
    placement->size += field->size;
}

/* In the order of declaration, or where each field says. */
static void place_as_declared(struct placement *placement)
{
    for (uint32_t i = 0; i < placement->count; i++) {
        struct cp_value_layout *field = &placement->fields[i];
        uint64_t alignment = cp_min(field->alignment, placement->packing);
        if (placement->kind == TYPE_EXPLICIT_LAYOUT) {
            placement->size = cp_max(placement->size, (uint64_t)field->offset + field->size);
        } else {
            alignment = field->has_references ? WORD : alignment;
            append_field(placement, field, alignment);
        }
        placement->alignment = cp_max(placement->alignment, alignment);
    }
}

static void place_as_mono(struct placement *placement)
{
    place_as_declared(placement);
    placement->size = cp_max(cp_max(placement->size, placement->declared_size), 1);
    if (placement->kind != TYPE_EXPLICIT_LAYOUT || !placement->declared_size)
        placement->size = cp_align_up(placement->size, placement->alignment);
}

/* References, then the other scalars from the largest to the smallest, then structs. */
static void place_automatically(struct placement *placement)
{
    static const struct {
        uint32_t size;
        bool is_reference;
    } rounds[] = {{WORD, true}, {WORD, false}, {4, false}, {2, false}, {1, false}};
    for (size_t round = 0; round < CP_COUNT_OF(rounds); round++) {
        for (uint32_t i = 0; i < placement->count; i++) {
            struct cp_value_layout *field = &placement->fields[i];
            if (field->element != CP_ELEMENT_VALUETYPE && field->size == rounds[round].size &&
                field->has_references == rounds[round].is_reference) {
                append_field(placement, field, field->size);
                placement->alignment = WORD;
            }
        }
    }
    for (uint32_t i = 0; i < placement->count; i++) {
        struct cp_value_layout *field = &placement->fields[i];
        if (field->element == CP_ELEMENT_VALUETYPE) {
            append_field(placement, field, field->alignment);
            placement->alignment = cp_max(placement->alignment, field->alignment);
        }
    }
    /* A small struct grows to a power of two, so that it can be copied in one move. */
    if (placement->size <= WORD) {
        placement->alignment = 1;
        while (placement->alignment < placement->size)
            placement->alignment *= 2;
    } else if (placement->has_references) {
        placement->alignment = WORD;
    }
    placement->size = cp_align_up(cp_max(placement->size, 1), placement->alignment);
}

static void place_as_coreclr(struct placement *placement)
{
    bool is_explicit = placement->kind == TYPE_EXPLICIT_LAYOUT;
    if (placement->kind == TYPE_AUTO_LAYOUT || (placement->has_references && !is_explicit)) {
        place_automatically(placement);
        return;
    }
    place_as_declared(placement);
    placement->size = placement->declared_size
                          ? cp_max(placement->size, placement->declared_size)
                          : cp_align_up(cp_max(placement->size, 1), placement->alignment);
    if (placement->has_references) {
        placement->alignment = WORD;
        placement->size = cp_align_up(placement->size, WORD);
    }
}

/* As a C compiler would. A union is an explicit layout whose offsets are all 0. */
static void follow_extended_layout(enum cp_extended_layout kind, struct placement *placement)
{
    placement->kind = kind == CP_EXTENDED_C_UNION ? TYPE_EXPLICIT_LAYOUT : TYPE_SEQUENTIAL_LAYOUT;
    placement->packing = NO_PACKING;
    placement->declared_size = 0;
    for (uint32_t i = 0; i < placement->count; i++)
        placement->fields[i].offset = 0;
}

static uint32_t inline_array_length(struct cp_definition definition)
{
    struct cp_span value = cp_metadata_find_attribute(definition.metadata, definition.token,
                                                      CP_COMPILER_SERVICES, "InlineArrayAttribute");
    struct cp_cursor cursor = cp_cursor_at(value, sizeof(uint16_t)); /* after the prolog */
    return cp_cursor_u32(&cursor);
}

static bool is_number(enum cp_element_type element)
{
    return (element >= CP_ELEMENT_I1 && element <= CP_ELEMENT_R8) || element == CP_ELEMENT_I ||
           element == CP_ELEMENT_U;
}

static void apply_coreclr_extras(const struct builder *builder, const struct cp_closed_type *type,
                                 struct placement *placement, struct cp_value_layout *layout)
{
    struct cp_definition definition = type->definition;
    uint32_t length = placement->count == 1 ? inline_array_length(definition) : 0;
    if (length && placement->size <= SIZE_MAX_BYTES) {
        layout->repeat_count = length;
        placement->size *= length;
    } else if (placement->count == 1 && placement->fields->offset == 0 &&
               placement->fields->element != CP_ELEMENT_VALUETYPE &&
               placement->size % placement->fields->size == 0) {
        layout->repeat_count = (uint32_t)(placement->size / placement->fields->size);
    }
    for (size_t i = 0; i < CP_COUNT_OF(ALIGNED_STRUCTS); i++) {
        const struct aligned_struct *special = &ALIGNED_STRUCTS[i];
        if (cp_definition_is(definition, special->name_space, special->name)) {
            placement->alignment = cp_min(special->alignment, builder->convention->alignment_max);
            layout->is_vector = special->is_vector;
            layout->is_vector_of_numbers = special->is_vector && type->arguments.count &&
                                           is_number(type->arguments.items[0].element);
        }
    }
}

static cp_status check_knowable(const struct builder *builder, struct cp_definition definition)
{
    if (builder->depth == NESTING_MAX)
        return refuse(builder, CLRPEEK_LIMIT, definition, "is nested too deep");
    if (builder->rules == CP_LAYOUT_CORECLR &&
        cp_definition_is(definition, "System.Numerics", "Vector`1"))
        return refuse(builder, CLRPEEK_UNSUPPORTED, definition,
                      "has a size that depends on the processor");
    if (!cp_definition_is_enum(definition) &&
        cp_metadata_find_attribute(definition.metadata, cp_token(CP_TABLE_ASSEMBLY, 1),
                                   CP_COMPILER_SERVICES, "ReferenceAssemblyAttribute")
            .data)
        return refuse(builder, CLRPEEK_UNSUPPORTED, definition,
                      "hides its fields, as that is a reference assembly");
    return CLRPEEK_OK;
}

static cp_status lay_out_struct(struct builder *builder, const struct cp_closed_type *type,
                                struct cp_value_layout *layout)
{
    struct placement placement;
    cp_status status = check_knowable(builder, type->definition);
    builder->depth++;
    if (!status)
        status = read_struct(builder, type, &placement);
    builder->depth--;
    if (status)
        return status;
    enum cp_extended_layout extended =
        cp_metadata_extended_layout(type->definition.metadata, type->definition.token);
    if (extended == CP_EXTENDED_UNNAMED || extended == CP_EXTENDED_UNKNOWN)
        return refuse(builder, CLRPEEK_UNSUPPORTED, type->definition,
                      "has an unknown kind of extended layout");
    if (extended)
        follow_extended_layout(extended, &placement);
    if (placement.count == 1 && cp_definition_is_enum(type->definition)) {
        *layout = placement.fields[0];
        return CLRPEEK_OK;
    }

    *layout = (struct cp_value_layout){.element = CP_ELEMENT_VALUETYPE,
                                       .has_references = placement.has_references,
                                       .fields = placement.fields,
                                       .field_count = placement.count,
                                       .repeat_count = 1};
    if (builder->rules == CP_LAYOUT_MONO) {
        place_as_mono(&placement);
    } else {
        place_as_coreclr(&placement);
        apply_coreclr_extras(builder, type, &placement, layout);
    }
    if (placement.size > SIZE_MAX_BYTES)
        return refuse(builder, CLRPEEK_LIMIT, type->definition, "is too large");
    layout->size = (uint32_t)placement.size;
    layout->alignment = (uint32_t)placement.alignment;
    return CLRPEEK_OK;
}

static cp_status lay_out(struct builder *builder, const struct cp_closed_type *type,
                         struct cp_value_layout *layout)
{
    if (type->element == CP_ELEMENT_VALUETYPE)
        return lay_out_struct(builder, type, layout);
    const struct cp_primitive *primitive = cp_primitive_of(type->element);
    uint32_t size = primitive ? primitive->size : WORD;
    *layout = (struct cp_value_layout){.element = type->element,
                                       .size = size,
                                       .alignment = size,
                                       .has_references = type->element == CP_ELEMENT_OBJECT};
    return CLRPEEK_OK;
}

cp_status cp_value_layout_of(const struct cp_type_resolver *resolver,
                             const struct cp_call_convention *convention,
                             enum cp_layout_rules rules, const struct cp_closed_type *type,
                             struct cp_value_layout *layout)
{
    return lay_out(
        &(struct builder){.resolver = resolver, .convention = convention, .rules = rules}, type,
        layout);
}
