#include "library/frames.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "arch/host.h"
#include "base/file.h"
#include "format/metadata.h"
#include "format/seq_points.h"
#include "library/own_memory.h"
#include "mono/unwind/aot.h"
#include "mono/unwind/jit_info.h"
#include "shared/sources.h"

enum {
    NAME_SIZE = 512,
    NESTING_MAX = 8,
    WRAPS_NATIVE_CODE = 6,
};

/* A frame's method cannot be unloaded while it runs, so its records are read directly. */
struct naming {
    struct clrpeek_frame frame;
    struct cp_layout_reader reader;
    char name[NAME_SIZE];
    char *full_name, *actual_name; /* Mono's memory */
};

static void append(struct naming *naming, const char *text)
{
    strncat(naming->name, text, sizeof(naming->name) - 1 - strlen(naming->name));
    naming->frame.method = naming->name;
}

static const char *cell_text(MonoImage *image, int table, uint32_t token, unsigned column)
{
    const MonoTableInfo *rows = mono_image_get_table_info(image, table);
    return mono_metadata_string_heap(
        image, mono_metadata_decode_row_col(rows, (int)cp_token_row(token) - 1, column));
}

static void append_type(struct naming *naming, MonoImage *image, uint32_t type, unsigned depth)
{
    uint32_t outer = depth < NESTING_MAX ? mono_metadata_nested_in_typedef(image, type) : 0;
    const char *name_space = cell_text(image, MONO_TABLE_TYPEDEF, type, MONO_TYPEDEF_NAMESPACE);
    if (outer)
        append_type(naming, image, outer, depth + 1);
    else
        append(naming, name_space);
    append(naming, outer ? "/" : *name_space ? "." : "");
    append(naming, cell_text(image, MONO_TABLE_TYPEDEF, type, MONO_TYPEDEF_NAME));
}

/* These readers of Mono's tables take no lock. */
static void name_definition(struct naming *naming, MonoImage *image, uint32_t token)
{
    naming->frame.module_path = mono_image_get_filename(image);
    if (mono_image_is_dynamic(image) || !cp_token_row(token) ||
        cp_token_row(token) > (uint32_t)mono_image_get_table_rows(image, MONO_TABLE_METHOD))
        return;
    naming->frame.token = token;
    append_type(naming, image, mono_metadata_typedef_from_method(image, token), 0);
    append(naming, ":");
    append(naming, cell_text(image, MONO_TABLE_METHOD, token, MONO_METHOD_NAME));
}

static void name_method(struct naming *naming, MonoMethod *method)
{
    uint64_t wrapper = layout_read(&naming->reader, (uintptr_t)method, MONO_Method_WrapperType);
    if (wrapper == WRAPS_NATIVE_CODE)
        naming->frame.kind = CLRPEEK_FRAME_MANAGED_TO_NATIVE;
    else if (naming->frame.kind == CLRPEEK_FRAME_MANAGED_TO_NATIVE)
        naming->frame.kind = CLRPEEK_FRAME_MANAGED;
    if (!wrapper)
        name_definition(naming, cp_image_of_method(method), mono_method_get_token(method));
    if (!naming->frame.method)
        append(naming, mono_method_get_name(method));
}

static uint64_t read_generic_context(struct cp_layout_reader *reader,
                                     const struct cp_mono_code *code, uint32_t offset,
                                     const struct cp_registers *registers)
{
    struct cp_mono_location at;
    if (!(code->kind == MONO_CODE_AOT ? cp_mono_aot_context
                                      : cp_mono_jit_info_context)(reader, code, offset, &at) ||
        at.encoding >= CP_HOST_CPU->encoding_count)
        return 0;
    unsigned number = CP_HOST_CPU->from_encoding[at.encoding];
    if (!cp_register_known(registers, number))
        return 0;
    uint64_t value = registers->value[number];
    return at.is_in_register ? value : layout_pointer(reader, value + (uint64_t)at.offset);
}

/* The context is a generic method's record, or else a vtable, or else `this`. */
static MonoMethod *find_instance(struct cp_layout_reader *reader, MonoMethod *definition,
                                 uint64_t context)
{
    MonoGenericContext arguments = {0};
    MonoClass *declaring = mono_method_get_class(definition);
    if (mono_method_get_generic_container(definition)) {
        arguments.method_inst =
            cp_own_pointer(layout_read(reader, context, MONO_MethodGenericContext_Arguments));
        context = layout_read(reader, context, MONO_MethodGenericContext_VTable);
    } else if (mono_signature_is_instance(mono_method_signature(definition)) &&
               !mono_class_is_valuetype(declaring)) {
        context = layout_read(reader, context, MONO_Object_VTable);
    }
    uint64_t class = layout_read(reader, context, MONO_VTable_Class);
    for (; class && class != (uintptr_t)declaring && !arguments.class_inst;
         class = layout_read(reader, class, MONO_Class_Parent)) {
        if (layout_read(reader, class, MONO_Class_Kind) !=
            layout_value(reader, MONO_ClassKindGenericInstance))
            continue;
        uint64_t generic = layout_read(reader, class, MONO_Class_GenericClass);
        if (layout_read(reader, generic, MONO_GenericClass_Definition) == (uintptr_t)declaring)
            arguments.class_inst =
                cp_own_pointer(layout_read(reader, generic, MONO_GenericClass_Arguments));
    }
    return layout_ok(reader) && (class || arguments.class_inst)
               ? mono_class_inflate_generic_method(definition, &arguments)
               : NULL;
}

/* What needs Mono's locks or memory. */
static void describe_fully(struct naming *naming, uint64_t flags, MonoMethod *method,
                           const struct cp_mono_code *code, const struct cp_registers *registers)
{
    struct clrpeek_frame *frame = &naming->frame;
    frame->method = naming->full_name = mono_method_full_name(method, true);
    if (!frame->token)
        return;
    MonoImage *image = cp_image_of_method(method);
    struct cp_source_line source;
    if (frame->il_offset != CLRPEEK_NO_OFFSET &&
        cp_sources_find_line(cp_sources_of(image), frame->token, frame->il_offset, &source)) {
        frame->file = source.file;
        frame->line = source.line;
    }
    /* An interrupted method may not have stored its context yet. */
    if (!(flags & CLRPEEK_STACKS_ACTUAL_METHODS) || !code->generic_info ||
        (frame->flags & CLRPEEK_FRAME_INTERRUPTED))
        return;
    uint64_t context = read_generic_context(&naming->reader, code, frame->native_offset, registers);
    MonoMethod *instance =
        find_instance(&naming->reader, mono_get_method(image, frame->token, NULL), context);
    if (instance)
        frame->actual_method = naming->actual_name = mono_method_full_name(instance, true);
}

static void describe_managed(struct naming *naming, uint64_t flags, const struct cp_mono_code *code,
                             const struct cp_registers *registers)
{
    struct clrpeek_frame *frame = &naming->frame;
    bool is_safe = flags & CLRPEEK_EMBED_WALK_SIGNAL_SAFE;
    frame->domain =
        cp_own_pointer(layout_read(&naming->reader, code->domain, MONO_Domain_FriendlyName));
    if (code->range.start)
        frame->native_offset = (uint32_t)(frame->pc - code->range.start);
    struct cp_seq_points points = {
        {cp_own_pointer(code->seq_points.start), cp_range_size(code->seq_points)},
        code->seq_points_have_debug_data};
    if (points.data.size && !(flags & CLRPEEK_STACKS_NO_IL_OFFSETS))
        cp_seq_points_find(points,
                           frame->native_offset - !(frame->flags & CLRPEEK_FRAME_INTERRUPTED),
                           &frame->il_offset);

    MonoMethod *method = cp_own_pointer(code->owner);
    if (code->kind == MONO_CODE_AOT) {
        frame->flags |= CLRPEEK_FRAME_PRECOMPILED;
        MonoJitInfo *record = is_safe ? NULL
                                      : mono_jit_info_table_find(cp_own_pointer(code->domain),
                                                                 cp_own_pointer(code->range.start));
        method = record ? mono_jit_info_get_method(record) : NULL;
    }
    if (method)
        name_method(naming, method);
    else
        name_definition(naming, cp_own_pointer(code->owner),
                        cp_token(CP_TABLE_METHOD, code->aot_index + 1));
    if (method && !is_safe)
        describe_fully(naming, flags, method, code, registers);
}

static void describe_native(struct clrpeek_frame *frame, uint64_t flags)
{
    void *address = cp_own_pointer(frame->pc - !(frame->flags & CLRPEEK_FRAME_INTERRUPTED));
    if (cp_range_contains(cp_process.runtime, frame->pc))
        frame->flags |= CLRPEEK_FRAME_IN_RUNTIME;
    struct dl_find_object image;
    if (_dl_find_object(address, &image))
        return;
    const char *path = image.dlfo_link_map->l_name;
    frame->module_path = *path ? path : program_invocation_name;
    frame->module_offset = frame->pc - image.dlfo_link_map->l_addr;
    Dl_info symbol;
    if (!(flags & CLRPEEK_EMBED_WALK_SIGNAL_SAFE) && dladdr(address, &symbol))
        frame->method = symbol.dli_sname;
}

int cp_frame_deliver(const struct cp_frame_sink *sink, struct clrpeek_frame frame,
                     const struct cp_mono_code *code, const struct cp_registers *registers)
{
    frame.native_offset = frame.il_offset = CLRPEEK_NO_OFFSET;
    struct naming naming = {frame, layout_reader(&cp_process.layout, sink->memory), .name = ""};
    if (frame.kind == CLRPEEK_FRAME_NATIVE)
        describe_native(&naming.frame, sink->flags);
    else if (code->kind == MONO_CODE_TRAMPOLINE)
        naming.frame.method =
            cp_own_pointer(layout_read(&naming.reader, code->owner, MONO_TrampInfo_Name));
    else if (code->owner)
        describe_managed(&naming, sink->flags, code, registers);
    if (naming.frame.module_path)
        naming.frame.module = cp_path_file_name(naming.frame.module_path);

    struct clrpeek_register known[CP_REGISTER_MAX];
    const struct clrpeek_register *list[CP_COUNT_OF(known)];
    for (unsigned i = 0;
         registers && (sink->flags & CLRPEEK_STACKS_REGISTERS) && i < CP_HOST_CPU->register_count;
         i++) {
        if (!cp_register_known(registers, i))
            continue;
        known[i] = (struct clrpeek_register){CP_HOST_CPU->register_names[i], registers->value[i],
                                             registers->saved_at[i]};
        list[naming.frame.register_count++] = &known[i];
        naming.frame.registers = list;
    }
    int result = sink->visit(sink->context, &naming.frame);
    if (naming.full_name) {
        mono_free(naming.full_name);
        mono_free(naming.actual_name);
    }
    return result;
}
