#include "format/signature.h"

#include "format/compressed.h"
#include "format/metadata.h"

enum {
    KIND_MASK = 0x0f,
    KIND_FIELD = 0x06,
    KIND_LOCALS = 0x07,
    KIND_INSTANTIATION = 0x0a,
    FLAG_GENERIC = 0x10,
    FLAG_HAS_THIS = 0x20,
    FLAG_EXPLICIT_THIS = 0x40,
    FLAG_INSTANTIATION_ARGUMENT = 0x80,
};

struct decoder {
    struct cp_cursor cursor;
    struct cp_arena *arena;
    size_t types_left; /* each takes a byte at least, so counts cannot claim more */
    unsigned depth;
    cp_status status;
};

static struct decoder decoder_over(struct cp_span blob, struct cp_arena *arena)
{
    return (struct decoder){
        .cursor = cp_cursor_at(blob, 0), .arena = arena, .types_left = blob.size};
}

static void fail(struct decoder *decoder, cp_status status)
{
    if (!decoder->cursor.failed)
        decoder->status = status;
    decoder->cursor.failed = true;
}

static cp_status result_of(const struct decoder *decoder)
{
    return decoder->cursor.failed && !decoder->status ? CLRPEEK_CORRUPT : decoder->status;
}

static bool take_if(struct decoder *decoder, enum cp_element_type element)
{
    struct cp_cursor ahead = decoder->cursor;
    if (cp_cursor_u8(&ahead) != element)
        return false;
    decoder->cursor = ahead;
    return true;
}

static uint32_t read_token(struct decoder *decoder)
{
    uint32_t token = cp_index_decode(CP_CELL_TYPE_DEF_OR_REF, cp_compressed_uint(&decoder->cursor));
    if (!token)
        fail(decoder, CLRPEEK_CORRUPT);
    return token;
}

static struct cp_sig_type *new_types(struct decoder *decoder, uint32_t count)
{
    if (count > decoder->types_left)
        fail(decoder, CLRPEEK_CORRUPT);
    if (decoder->cursor.failed)
        return NULL;
    decoder->types_left -= count;
    struct cp_sig_type *types = cp_arena_new(decoder->arena, struct cp_sig_type, count);
    if (!types)
        fail(decoder, CLRPEEK_NO_MEMORY);
    return types;
}

static void read_type(struct decoder *decoder, struct cp_sig_type *type);

static const struct cp_sig_type *read_types(struct decoder *decoder, uint32_t count)
{
    struct cp_sig_type *types = new_types(decoder, count);
    for (uint32_t i = 0; types && i < count && !decoder->cursor.failed; i++)
        read_type(decoder, &types[i]);
    return types;
}

static void read_method(struct decoder *decoder, struct cp_sig_method *method)
{
    uint8_t first = cp_cursor_u8(&decoder->cursor);
    uint8_t kind = first & KIND_MASK;
    if (kind == KIND_FIELD || kind == KIND_LOCALS || kind == KIND_INSTANTIATION)
        fail(decoder, CLRPEEK_CORRUPT);
    *method = (struct cp_sig_method){
        .convention = kind,
        .has_this = first & FLAG_HAS_THIS,
        .explicit_this = first & FLAG_EXPLICIT_THIS,
        .has_instantiation_argument = first & FLAG_INSTANTIATION_ARGUMENT,
    };
    if (first & FLAG_GENERIC)
        method->generic_count = cp_compressed_uint(&decoder->cursor);
    uint32_t count = cp_compressed_uint(&decoder->cursor);
    read_type(decoder, &method->result);

    struct cp_sig_type *parameters = new_types(decoder, count);
    if (!parameters)
        return;
    method->parameters = parameters;
    method->parameter_count = method->fixed_count = count;
    for (uint32_t i = 0; i < count && !decoder->cursor.failed; i++) {
        if (method->fixed_count == count && take_if(decoder, CP_ELEMENT_SENTINEL))
            method->fixed_count = i;
        read_type(decoder, &parameters[i]);
    }
}

static void read_function_pointer(struct decoder *decoder, struct cp_sig_type *type)
{
    struct cp_sig_method *method = cp_arena_new(decoder->arena, struct cp_sig_method, 1);
    if (method)
        read_method(decoder, method);
    else
        fail(decoder, CLRPEEK_NO_MEMORY);
    type->method = method;
}

static void skip_number_list(struct decoder *decoder)
{
    uint32_t count = cp_compressed_uint(&decoder->cursor);
    for (; count && !decoder->cursor.failed; count--)
        cp_compressed_uint(&decoder->cursor);
}

static void read_array(struct decoder *decoder, struct cp_sig_type *type)
{
    type->inner = read_types(decoder, 1);
    type->number = cp_compressed_uint(&decoder->cursor);
    if (!type->number)
        fail(decoder, CLRPEEK_CORRUPT);
    skip_number_list(decoder); /* sizes */
    skip_number_list(decoder); /* lower bounds */
}

static void read_instantiation(struct decoder *decoder, struct cp_sig_type *type)
{
    type->inner = read_types(decoder, 1);
    type->argument_count = cp_compressed_uint(&decoder->cursor);
    if (decoder->cursor.failed)
        return;
    enum cp_element_type generic = type->inner->element;
    if (!type->argument_count || (generic != CP_ELEMENT_CLASS && generic != CP_ELEMENT_VALUETYPE &&
                                  generic != CP_ELEMENT_INTERNAL))
        fail(decoder, CLRPEEK_CORRUPT);
    type->arguments = read_types(decoder, type->argument_count);
}

static void read_modifiers_and_element(struct decoder *decoder, struct cp_sig_type *type)
{
    for (size_t start = decoder->cursor.position;;) {
        type->modifiers =
            cp_span_slice(decoder->cursor.span, start, decoder->cursor.position - start);
        type->element = cp_cursor_u8(&decoder->cursor);
        if (type->element == CP_ELEMENT_CMOD_REQD || type->element == CP_ELEMENT_CMOD_OPT)
            read_token(decoder);
        else if (type->element == CP_ELEMENT_CMOD_INTERNAL) /* whether required; a handle */
            cp_cursor_skip(&decoder->cursor, sizeof(uint8_t) + sizeof(type->handle));
        else if (type->element == CP_ELEMENT_PINNED)
            type->pinned = true;
        else
            return;
    }
}

static void read_operands(struct decoder *decoder, struct cp_sig_type *type)
{
    switch (type->element) {
    case CP_ELEMENT_VOID ... CP_ELEMENT_STRING:
    case CP_ELEMENT_TYPEDBYREF:
    case CP_ELEMENT_I:
    case CP_ELEMENT_U:
    case CP_ELEMENT_OBJECT:
        break;
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_BYREF:
    case CP_ELEMENT_SZARRAY:
        type->inner = read_types(decoder, 1);
        break;
    case CP_ELEMENT_VALUETYPE:
    case CP_ELEMENT_CLASS:
        type->token = read_token(decoder);
        break;
    case CP_ELEMENT_VAR:
    case CP_ELEMENT_MVAR:
        type->number = cp_compressed_uint(&decoder->cursor);
        break;
    case CP_ELEMENT_ARRAY:
        read_array(decoder, type);
        break;
    case CP_ELEMENT_GENERICINST:
        read_instantiation(decoder, type);
        break;
    case CP_ELEMENT_FNPTR:
        read_function_pointer(decoder, type);
        break;
    case CP_ELEMENT_INTERNAL:
        type->handle = cp_cursor_u64(&decoder->cursor);
        break;
    default:
        fail(decoder, CLRPEEK_CORRUPT);
    }
}

static void read_type(struct decoder *decoder, struct cp_sig_type *type)
{
    *type = (struct cp_sig_type){0};
    if (decoder->depth == CP_SIGNATURE_MAX_DEPTH) {
        fail(decoder, CLRPEEK_LIMIT);
        return;
    }
    decoder->depth++;
    read_modifiers_and_element(decoder, type);
    read_operands(decoder, type);
    decoder->depth--;
}

static void expect_kind(struct decoder *decoder, uint8_t kind)
{
    if ((cp_cursor_u8(&decoder->cursor) & KIND_MASK) != kind)
        fail(decoder, CLRPEEK_CORRUPT);
}

cp_status cp_sig_decode_method(struct cp_span blob, struct cp_arena *arena,
                               struct cp_sig_method *method)
{
    struct decoder decoder = decoder_over(blob, arena);
    read_method(&decoder, method);
    return result_of(&decoder);
}

cp_status cp_sig_decode_field(struct cp_span blob, struct cp_arena *arena, struct cp_sig_type *type)
{
    struct decoder decoder = decoder_over(blob, arena);
    expect_kind(&decoder, KIND_FIELD);
    read_type(&decoder, type);
    return result_of(&decoder);
}

cp_status cp_sig_decode_type(struct cp_span blob, struct cp_arena *arena, struct cp_sig_type *type)
{
    struct decoder decoder = decoder_over(blob, arena);
    read_type(&decoder, type);
    return result_of(&decoder);
}

static cp_status decode_list(struct cp_span blob, uint8_t kind, struct cp_arena *arena,
                             struct cp_sig_locals *list)
{
    struct decoder decoder = decoder_over(blob, arena);
    expect_kind(&decoder, kind);
    list->count = cp_compressed_uint(&decoder.cursor);
    list->types = read_types(&decoder, list->count);
    return result_of(&decoder);
}

cp_status cp_sig_decode_locals(struct cp_span blob, struct cp_arena *arena,
                               struct cp_sig_locals *locals)
{
    return decode_list(blob, KIND_LOCALS, arena, locals);
}

cp_status cp_sig_decode_instantiation(struct cp_span blob, struct cp_arena *arena,
                                      struct cp_sig_locals *arguments)
{
    return decode_list(blob, KIND_INSTANTIATION, arena, arguments);
}

uint32_t cp_sig_next_modifier(struct cp_span *modifiers, bool *required)
{
    struct decoder decoder = decoder_over(*modifiers, NULL);
    *required = take_if(&decoder, CP_ELEMENT_CMOD_REQD);
    if (!*required && !take_if(&decoder, CP_ELEMENT_CMOD_OPT))
        return 0;
    uint32_t token = read_token(&decoder);
    *modifiers = cp_span_from(*modifiers, decoder.cursor.position);
    return token;
}

uint32_t cp_sig_named_type(struct cp_span blob)
{
    struct decoder decoder = decoder_over(blob, NULL);
    take_if(&decoder, CP_ELEMENT_GENERICINST);
    bool named = take_if(&decoder, CP_ELEMENT_CLASS) || take_if(&decoder, CP_ELEMENT_VALUETYPE);
    return named ? read_token(&decoder) : 0;
}
