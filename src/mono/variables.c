#include "mono/classes.h"
#include "mono/debug_info.h"
#include "mono/frames.h"
#include "mono/names.h"
#include "mono/objects.h"
#include "mono/unwind/aot.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/jit_info.h"
#include "mono/values/fields.h"

static struct cp_place place_of(const struct cp_mono *mono, const struct cp_mono_frame *frame,
                                struct cp_mono_location location)
{
    const struct cp_cpu *cpu = mono->runtime.source->cpu;
    const struct cp_registers *registers = &frame->position->registers;
    unsigned number = location.encoding < cpu->encoding_count
                          ? cpu->from_encoding[location.encoding]
                          : CP_REGISTER_MAX;
    if (!cp_register_known(registers, number))
        return (struct cp_place){.kind = CP_PLACE_UNREADABLE};
    if (location.is_in_register)
        return (struct cp_place){.kind = CP_PLACE_REGISTER,
                                 .bits = registers->value[number],
                                 .register_name = cpu->register_names[number]};
    return (struct cp_place){.kind = CP_PLACE_MEMORY,
                             .address = registers->value[number] + (uint64_t)location.offset};
}

static uint64_t word_at(struct cp_layout_reader *reader, struct cp_place place)
{
    return place.kind == CP_PLACE_MEMORY ? layout_pointer(reader, place.address) : place.bits;
}

/* The instance of the method's own class that `klass` is or derives from, or 0. */
static uint64_t find_declaring_class(struct cp_layout_reader *reader,
                                     const struct cp_mono_method *method, uint64_t klass)
{
    uint32_t token = cp_metadata_declaring_type(method->module->metadata, method->token);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(reader, &guard, klass, CP_ANCESTOR_MAX);
         klass = layout_read(reader, klass, MONO_Class_Parent)) {
        if (layout_read(reader, klass, MONO_Class_Token) == token &&
            layout_read(reader, klass, MONO_Class_Image) == method->module->address)
            return klass;
    }
    return 0;
}

/* The epilogue restores the caller's registers. */
static bool is_leaving(struct cp_mono *mono, const struct cp_mono_frame *frame)
{
    const struct cp_cpu *cpu = mono->runtime.source->cpu;
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu);
    if (!frame->position->interrupted)
        return false;
    if (generated->is_in_epilogue)
        return generated->is_in_epilogue(&mono->runtime.snapshot->memory,
                                         frame->position->registers.value[cpu->pc]);
    return frame->code->epilogue && mono_offset_in_code(mono, frame) >= frame->code->epilogue;
}

const char *cp_mono_actual_method(struct cp_mono *mono, const struct cp_mono_frame *frame)
{
    const struct cp_mono_code *code = frame->code;
    if (!code || !code->generic_info)
        return NULL;
    const struct cp_mono_method *method = cp_mono_method_of(mono, code);
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_mono_location location;
    uint32_t offset = mono_offset_in_code(mono, frame);
    bool has_context = code->kind == MONO_CODE_AOT
                           ? cp_mono_aot_context(&reader, code, offset, &location)
                           : cp_mono_jit_info_context(&reader, code, offset, &location);
    if (!has_context || is_leaving(mono, frame) || !method->module || !method->module->metadata)
        return NULL;

    /* The context is a generic method's record, or else a vtable, or else `this`. */
    uint64_t context = word_at(&reader, place_of(mono, frame, location));
    uint64_t arguments = 0;
    if (cp_metadata_generic_count(method->module->metadata, method->token)) {
        arguments = layout_read(&reader, context, MONO_MethodGenericContext_Arguments);
        context = layout_read(&reader, context, MONO_MethodGenericContext_VTable);
    }
    uint64_t klass = mono_class_of_object(mono, context);
    klass = find_declaring_class(&reader, method,
                                 klass ? klass : cp_mono_class_of_vtable(mono, context));
    if (!klass)
        return NULL;

    CP_AUTO_TEXT struct cp_text text = {0};
    cp_mono_append_instance(mono, method, cp_mono_class_arguments(&reader, klass), arguments,
                            &text);
    return cp_text_keep(&text, mono->runtime.arena);
}

struct listing {
    struct cp_mono *mono;
    const struct cp_mono_frame *frame;
    const struct cp_mono_method *method;
    uint32_t il_offset;
    struct cp_sig_locals locals;
    bool is_in_body;
    cp_variable_visitor *visit;
    void *context;
    cp_status status;
};

static const char *name_variable(const struct listing *listing,
                                 const struct cp_mono_debug_variable *found)
{
    const struct cp_mono_method *method = listing->method;
    if (found->role == CLRPEEK_VARIABLE_THIS)
        return "this";
    if (!method->module || !method->module->metadata)
        return NULL;
    const char *name =
        found->role == CLRPEEK_VARIABLE_ARGUMENT
            ? cp_metadata_parameter_name(method->module->metadata, method->token, found->index)
            : cp_assembly_local_name(method->module->image->assembly, method->token,
                                     listing->il_offset, found->index);
    return name && *name ? name : NULL;
}

/* The types in the debug record are only the machine's view of them: an enum is an integer. */
static struct cp_slot argument_slot(const struct listing *listing,
                                    const struct cp_mono_debug_variable *found)
{
    struct cp_layout_reader reader = mono_reader(listing->mono);
    uint64_t method = listing->frame->code->owner;
    uint64_t type;
    if (found->role == CLRPEEK_VARIABLE_THIS) {
        uint64_t klass = layout_read(&reader, method, MONO_Method_Class);
        bool is_struct = layout_read(&reader, klass, MONO_Class_IsValueType);
        type = layout_address(&reader, klass, is_struct ? MONO_Class_ByRefType : MONO_Class_Type);
    } else {
        uint64_t signature = layout_read(&reader, method, MONO_Method_Signature);
        uint64_t types = layout_address(&reader, signature, MONO_MethodSignature_Parameters);
        type = layout_pointer_at(&reader, types, found->index);
    }
    return cp_mono_slot_of_type(listing->mono, type);
}

/* The runtime frees the types of locals after compiling, except those that are part of a class. */
static struct cp_slot local_slot(const struct listing *listing,
                                 const struct cp_mono_debug_variable *found)
{
    struct cp_mono *mono = listing->mono;
    if (found->index >= listing->locals.count)
        return (struct cp_slot){0};
    const struct cp_sig_type *type = &listing->locals.types[found->index];
    enum cp_element_type element =
        type->element == CP_ELEMENT_GENERICINST ? type->inner->element : type->element;
    struct cp_slot slot =
        cp_slot_of_element(element == CP_ELEMENT_BYREF ? CP_ELEMENT_PTR : element);
    uint64_t type_offset = mono->layout.value[MONO_Class_Type];
    uint64_t klass = type->element == CP_ELEMENT_VALUETYPE
                         ? cp_mono_class_of_token(mono, listing->frame->code->domain,
                                                  listing->method->module, type->token)
                         : 0;
    if (!klass && !slot.kind && cp_mono_is_class(mono, found->type - type_offset))
        klass = found->type - type_offset;
    if (klass)
        slot = cp_mono_slot_of_type(mono, klass + type_offset);

    const struct cp_metadata *metadata = listing->method->module->metadata;
    struct cp_name_scope scope = {.metadata = metadata,
                                  .type =
                                      cp_metadata_declaring_type(metadata, listing->method->token),
                                  .method = listing->method->token};
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_name_sig_type(&name, &scope, type);
    slot.type_name = cp_text_keep(&name, mono->runtime.arena);
    return slot;
}

static bool list_variable(void *context, const struct cp_mono_debug_variable *found)
{
    struct listing *listing = context;
    struct cp_variable variable = {
        .name = name_variable(listing, found), .role = found->role, .index = found->index};
    if (!variable.name && found->role == CLRPEEK_VARIABLE_LOCAL)
        return true;
    variable.slot = found->role == CLRPEEK_VARIABLE_LOCAL ? local_slot(listing, found)
                                                          : argument_slot(listing, found);
    if (found->has_location && listing->is_in_body)
        variable.place = place_of(listing->mono, listing->frame, found->location);
    if (found->is_indirect && variable.place.kind == CP_PLACE_MEMORY) {
        struct cp_layout_reader reader = mono_reader(listing->mono);
        variable.place.address = word_at(&reader, variable.place);
        variable.place.kind = layout_ok(&reader) ? CP_PLACE_MEMORY : CP_PLACE_UNREADABLE;
    }
    listing->status = listing->visit(listing->context, &variable);
    return listing->status == CLRPEEK_OK;
}

cp_status cp_mono_frame_variables(struct cp_runtime *runtime, const struct cp_frame *frame,
                                  const struct clrpeek_frame *record, cp_variable_visitor *visit,
                                  void *context, CP_UNUSED struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_frame *found = frame->detail;
    const struct cp_mono_code *code = found->code;
    if (found->interpreted)
        cp_note_warning(runtime->notes, CP_VALUES_MISSING, "no values for interpreted methods");
    if (!code || !mono_code_is_method(code) || cp_mono_wrapper_of(mono, code))
        return CLRPEEK_OK;
    if (code->kind == MONO_CODE_AOT) {
        cp_note_warning(runtime->notes, CP_VALUES_MISSING,
                        "no values for methods that were compiled ahead of time");
        return CLRPEEK_OK;
    }

    const struct cp_mono_debug_info *info =
        cp_mono_debug_info_get(mono, code->domain, code->owner, code->range);
    if (!info || !info->has_variables) {
        cp_note_warning(runtime->notes, CP_VALUES_MISSING,
                        "no values for some methods: Mono keeps the locations of "
                        "variables only under --debug=mdb-optimizations");
        return CLRPEEK_OK;
    }
    struct listing listing = {
        .mono = mono,
        .frame = found,
        .method = cp_mono_method_of(mono, code),
        .il_offset = record->il_offset,
        .is_in_body = !found->position->interrupted ||
                      cp_range_contains(info->body, mono_offset_in_code(mono, found)),
        .visit = visit,
        .context = context,
    };
    const struct cp_image *image = listing.method->module ? listing.method->module->image : NULL;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    if (image &&
        cp_sig_decode_locals(cp_assembly_local_signature(image->assembly, listing.method->token),
                             &scratch, &listing.locals))
        listing.locals.count = 0;
    cp_mono_debug_variables_visit(info, list_variable, &listing);
    return listing.status;
}
