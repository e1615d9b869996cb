#include "mono/aot_names.h"

#include "mono/member_names.h"
#include "mono/names.h"
#include "mono/unwind/aot.h"

enum {
    ARGUMENT_MAX = 1024,
    STEP_MAX = 10 * 1000, /* references can be shared, and so can multiply */
};

enum class_form {
    CLASS_OWN_DEFINITION = 1,
    CLASS_DEFINITION,
    CLASS_TYPE_SPEC,
    CLASS_INSTANCE,
    CLASS_PARAMETER,
    CLASS_ARRAY,
    CLASS_ELSEWHERE,
    CLASS_POINTER,
};

/* The top byte of a method reference, which is otherwise the index of an image. */
enum method_form {
    METHOD_FORM_SHIFT = 24,
    METHOD_FIRST_FORM = 240,
    METHOD_IN_FAR_IMAGE = 249,
    METHOD_OF_ARRAY,
    METHOD_WITHOUT_TRAMPOLINE,
    METHOD_WRAPPER,
    METHOD_INSTANCE,
    METHOD_SPEC,
    METHOD_ELSEWHERE,
};

enum {
    HAS_TYPE_ARGUMENTS = 1,
    HAS_METHOD_ARGUMENTS = 2,
};

struct decoder {
    struct cp_mono *mono;
    struct cp_layout_reader reader;
    uint64_t image, module, blob;
    unsigned depth, steps;
};

/* A definition and its arguments, or else only a name. */
struct reference {
    const struct cp_mono_module *module;
    uint32_t token;
    struct cp_type_arguments type_arguments, method_arguments;
    const char *name;
    unsigned wrapper;
    bool is_shared; /* stands for any type */
};

static struct reference read_class(struct decoder *decoder, struct cp_mono_aot_stream *stream);
static struct reference read_method(struct decoder *decoder, struct cp_mono_aot_stream *stream);

static bool enter(struct decoder *decoder, const struct cp_mono_aot_stream *stream)
{
    if (++decoder->depth > CP_SIGNATURE_MAX_DEPTH || ++decoder->steps > STEP_MAX)
        layout_reject(&decoder->reader, stream->at);
    return layout_ok(&decoder->reader);
}

static struct cp_mono_aot_stream follow(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    return (struct cp_mono_aot_stream){&decoder->reader, decoder->blob + cp_mono_aot_next(stream)};
}

/* NULL for an image that the runtime has not needed yet. */
static const struct cp_mono_module *module_at(struct decoder *decoder, uint32_t index)
{
    struct cp_layout_reader *reader = &decoder->reader;
    if (index >= layout_read(reader, decoder->module, MONO_AotModule_ImageCount))
        layout_reject(reader, decoder->module);
    uint64_t images = layout_read(reader, decoder->module, MONO_AotModule_Images);
    uint64_t image = index ? layout_pointer_at(reader, images, index) : decoder->image;
    return image ? cp_mono_module_get(decoder->mono, image) : NULL;
}

static const char *spell(struct decoder *decoder, struct reference reference)
{
    if (reference.name || !reference.module || !reference.module->metadata)
        return reference.name;
    CP_AUTO_TEXT struct cp_text text = {0};
    struct cp_name_scope scope = {.metadata = reference.module->metadata,
                                  .type_arguments = reference.type_arguments,
                                  .method_arguments = reference.method_arguments};
    if (cp_token_table(reference.token) == CP_TABLE_METHOD)
        cp_name_method_def(&text, &scope, reference.token);
    else if (cp_token_table(reference.token) == CP_TABLE_TYPE_DEF)
        cp_name_type_def(&text, &scope, reference.token);
    else if (cp_token_table(reference.token) != CP_TABLE_TYPE_SPEC)
        cp_mono_name_member(&text, scope.metadata, reference.token);
    else
        cp_name_sig_type(
            &text, &scope,
            &(struct cp_sig_type){.element = CP_ELEMENT_CLASS, .token = reference.token});
    return cp_text_keep(&text, decoder->mono->runtime.arena);
}

static struct cp_type_arguments read_arguments(struct decoder *decoder,
                                               struct cp_mono_aot_stream stream)
{
    uint32_t count = cp_mono_aot_next(&stream);
    const char **names = count <= ARGUMENT_MAX
                             ? cp_arena_new(decoder->mono->runtime.arena, const char *, count)
                             : NULL;
    if (!names)
        layout_reject(&decoder->reader, stream.at);
    for (uint32_t i = 0; names && i < count; i++) {
        struct reference argument = read_class(decoder, &stream);
        names[i] = argument.is_shared ? NULL : spell(decoder, argument);
    }
    return (struct cp_type_arguments){names, names ? count : 0};
}

/* Only constraints and pointers are spelt as types, and only the simplest kinds occur there. */
static const char *read_simple_type(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    enum cp_element_type element = cp_mono_aot_next(stream);
    const char *stars = "";
    for (; element == CP_ELEMENT_PTR && strlen(stars) < CP_RANK_MAX;
         element = cp_mono_aot_next(stream)) {
        const char *more = cp_arena_printf(decoder->mono->runtime.arena, "%s*", stars);
        stars = more ? more : stars;
    }
    CP_AUTO_TEXT struct cp_text text = {0};
    if (element == CP_ELEMENT_CLASS || element == CP_ELEMENT_VALUETYPE ||
        element == CP_ELEMENT_VAR || element == CP_ELEMENT_MVAR)
        cp_text_append_known(&text, spell(decoder, read_class(decoder, stream)));
    else if (!cp_mono_append_primitive(&text, element))
        layout_reject(&decoder->reader, stream->at);
    cp_text_append(&text, stars);
    return cp_text_keep(&text, decoder->mono->runtime.arena);
}

static struct reference read_parameter(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    struct reference parameter = {.name = "T", .is_shared = true};
    if (cp_mono_aot_next(stream)) { /* it has a constraint, and stands for another parameter */
        read_simple_type(decoder, stream);
        return read_class(decoder, stream);
    }
    cp_mono_aot_next(stream); /* whether it is a type's or a method's */
    uint32_t number = cp_mono_aot_next(stream);
    if (!cp_mono_aot_next(stream))
        return parameter;
    struct reference owner =
        cp_mono_aot_next(stream) ? read_method(decoder, stream) : read_class(decoder, stream);
    const char *name = owner.module && owner.module->metadata
                           ? cp_metadata_generic_name(owner.module->metadata, owner.token, number)
                           : NULL;
    parameter.name = name && *name ? name : parameter.name;
    return parameter;
}

static const char *read_array(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    static const char commas[CP_RANK_MAX] = ",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,";
    uint32_t rank = cp_mono_aot_next(stream);
    const char *element = spell(decoder, read_class(decoder, stream));
    if (!element || rank < 1 || rank > CP_RANK_MAX)
        return NULL;
    /* C# writes the outermost array's brackets first. */
    size_t stem = strlen(element);
    while (stem > 0 && strchr("[,]", element[stem - 1]))
        stem--;
    return cp_arena_printf(decoder->mono->runtime.arena, "%.*s[%.*s]%s", (int)stem, element,
                           (int)rank - 1, commas, element + stem);
}

static struct reference read_class(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    struct reference class = {0};
    uint32_t form = enter(decoder, stream) ? cp_mono_aot_next(stream) : 0;
    if (form == CLASS_OWN_DEFINITION || form == CLASS_DEFINITION) {
        class.token = cp_token(CP_TABLE_TYPE_DEF, cp_mono_aot_next(stream));
        class.module = module_at(decoder, form == CLASS_DEFINITION ? cp_mono_aot_next(stream) : 0);
    } else if (form == CLASS_TYPE_SPEC) {
        class.token = cp_mono_aot_next(stream);
        class.module = module_at(decoder, 0);
    } else if (form == CLASS_INSTANCE) {
        class = read_class(decoder, stream);
        class.type_arguments = read_arguments(decoder, follow(decoder, stream));
    } else if (form == CLASS_PARAMETER) {
        class = read_parameter(decoder, stream);
    } else if (form == CLASS_ARRAY) {
        class.name = read_array(decoder, stream);
    } else if (form == CLASS_ELSEWHERE) {
        struct cp_mono_aot_stream there = follow(decoder, stream);
        class = read_class(decoder, &there);
    } else if (form == CLASS_POINTER) {
        class.name = read_simple_type(decoder, stream);
    } else {
        layout_reject(&decoder->reader, stream->at);
    }
    decoder->depth--;
    return class;
}

static struct reference read_instance(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    read_class(decoder, stream);
    struct reference method = {.module = module_at(decoder, cp_mono_aot_next(stream))};
    method.token = cp_token(CP_TABLE_METHOD, cp_mono_aot_next(stream));
    uint32_t flags = cp_mono_aot_next(stream);
    if (flags & HAS_TYPE_ARGUMENTS)
        method.type_arguments = read_arguments(decoder, follow(decoder, stream));
    if (flags & HAS_METHOD_ARGUMENTS)
        method.method_arguments = read_arguments(decoder, follow(decoder, stream));
    return method;
}

/* What follows the kind differs for each, and is read only where it names an extern method. */
static struct reference read_wrapper(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    unsigned wrapper = cp_mono_aot_next(stream);
    struct reference method = {.name = "<wrapper>"};
    if (wrapper == MONO_WRAPS_NATIVE_CODE) {
        uint32_t subtype = cp_mono_aot_next(stream);
        if (!subtype || subtype == layout_value(&decoder->reader, MONO_WrapperSubtypePInvoke))
            method = read_method(decoder, stream);
    }
    method.wrapper = wrapper;
    return method;
}

static struct reference read_method(struct decoder *decoder, struct cp_mono_aot_stream *stream)
{
    struct reference method = {0};
    uint32_t head = enter(decoder, stream) ? cp_mono_aot_next(stream) : UINT32_MAX;
    uint32_t form = layout_ok(&decoder->reader) ? head >> METHOD_FORM_SHIFT : METHOD_FIRST_FORM;
    if (form < METHOD_FIRST_FORM) {
        method.module = module_at(decoder, form);
        method.token = cp_token(CP_TABLE_METHOD, cp_token_row(head));
    } else if (form == METHOD_IN_FAR_IMAGE || form == METHOD_SPEC) {
        method.module = module_at(decoder, cp_mono_aot_next(stream));
        uint32_t number = cp_mono_aot_next(stream);
        method.token = form == METHOD_SPEC ? number : cp_token(CP_TABLE_METHOD, number);
    } else if (form == METHOD_WITHOUT_TRAMPOLINE) {
        method = read_method(decoder, stream);
    } else if (form == METHOD_ELSEWHERE) {
        struct cp_mono_aot_stream there = follow(decoder, stream);
        method = read_method(decoder, &there);
    } else if (form == METHOD_INSTANCE) {
        method = read_instance(decoder, stream);
    } else if (form == METHOD_WRAPPER) {
        method = read_wrapper(decoder, stream);
    } else {
        layout_reject(&decoder->reader, stream->at);
    }
    decoder->depth--;
    return method;
}

/* The table is a count, and then pairs of an index and an offset in the blob, by index. */
static struct reference read_extra_method(struct decoder *decoder, uint32_t index)
{
    struct cp_layout_reader *reader = &decoder->reader;
    uint64_t table = layout_read(reader, decoder->module, MONO_AotModule_ExtraMethodOffsets);
    uint64_t low = 0, high = cp_read_u32(&reader->bytes, table);
    while (low < high && layout_ok(reader)) {
        uint64_t middle = low + (high - low) / 2;
        uint32_t pair[2];
        cp_read_bytes(&reader->bytes, table + sizeof(uint32_t) + middle * sizeof(pair), pair,
                      sizeof(pair));
        if (pair[0] == index)
            return read_method(decoder,
                               &(struct cp_mono_aot_stream){reader, decoder->blob + pair[1]});
        if (pair[0] < index)
            low = middle + 1;
        else
            high = middle;
    }
    layout_reject(reader, table);
    return (struct reference){0};
}

struct cp_mono_method cp_mono_aot_method(struct cp_mono *mono, uint64_t image, uint32_t index)
{
    struct decoder decoder = {.mono = mono, .reader = mono_reader(mono), .image = image};
    struct reference method = {.module = cp_mono_module_get(mono, image)};
    const struct cp_metadata *metadata = method.module->metadata;
    if (!metadata)
        return (struct cp_mono_method){.module = method.module};

    if (index < cp_metadata_row_count(metadata, CP_TABLE_METHOD)) {
        method.token = cp_token(CP_TABLE_METHOD, index + 1);
    } else {
        decoder.module = layout_read(&decoder.reader, image, MONO_Image_AotModule);
        decoder.blob = layout_read(&decoder.reader, decoder.module, MONO_AotModule_Blob);
        method = read_extra_method(&decoder, index);
    }
    if (!mono_check(mono, &decoder.reader, CP_NAMES_MISSING, "the name of a precompiled method"))
        return (struct cp_mono_method){0};
    const char *name = spell(&decoder, method);
    if (cp_token_table(method.token) != CP_TABLE_METHOD)
        return (struct cp_mono_method){.wrapper = method.wrapper, .name = name};
    return (struct cp_mono_method){method.wrapper, method.module, method.token, name};
}
