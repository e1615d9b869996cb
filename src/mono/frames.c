#include "mono/frames.h"

#include "mono/code.h"
#include "mono/lines.h"

static const char *domain_name(struct cp_mono *mono, uint64_t address)
{
    cp_mono_domains_load(mono);
    CP_FOR_EACH(domain, &mono->learnt.domains) {
        if (domain->address == address)
            return domain->name;
    }
    return NULL;
}

void cp_mono_describe_method(struct cp_mono *mono, const struct cp_mono_method *method,
                             struct clrpeek_frame *record)
{
    record->method = method->name;
    if (method->wrapper != MONO_WRAPS_NATIVE_CODE)
        record->transition = cp_mono_wrapper_name(method->wrapper);
    if (!method->module)
        return;
    record->token = method->token;
    record->module = method->module->name;
    record->module_path = method->module->path;
    record->origin = method->module->origin;
    /* A wrapper's IL is the runtime's, not the source's. */
    if (method->module->image && !method->wrapper)
        cp_image_find_line(method->module->image, record, mono->runtime.notes);
}

void cp_mono_describe_code(struct cp_mono *mono, const struct cp_mono_code *code, uint64_t flags,
                           bool is_in_call, struct clrpeek_frame *record)
{
    record->domain = domain_name(mono, code->domain);
    record->native_offset = (uint32_t)(record->pc - code->range.start);
    /* A return address may belong to the next statement; the call before it does not. */
    uint32_t offset = record->native_offset - !(record->flags & CLRPEEK_FRAME_INTERRUPTED);
    struct cp_mono_il_place place = {.offset = CLRPEEK_NO_OFFSET};
    if (!(flags & CLRPEEK_STACKS_NO_IL_OFFSETS))
        place = cp_mono_il_place(mono, code, offset);
    record->il_offset = place.offset;
    cp_mono_describe_method(mono, cp_mono_method_of(mono, code), record);
    cp_mono_settle_line(mono, code, place, is_in_call, record);
}

void cp_mono_describe_interpreted(struct cp_mono *mono, const struct cp_mono_interpreted *frame,
                                  uint64_t flags, struct clrpeek_frame *record)
{
    record->domain = domain_name(mono, frame->domain);
    if (frame->ip && !frame->is_running) {
        record->native_offset = (uint32_t)(frame->ip - frame->code);
        struct cp_layout_reader reader = mono_reader(mono);
        struct cp_range code = {frame->code,
                                frame->code + mono_interpreted_units(&reader, frame->jit_info)};
        if (!(flags & CLRPEEK_STACKS_NO_IL_OFFSETS))
            record->il_offset = cp_mono_recorded_il_offset(mono, frame->domain, frame->method, code,
                                                           record->native_offset);
    }
    cp_mono_describe_method(mono, cp_mono_method_get(mono, frame->method), record);
}

void cp_mono_describe_frame(struct cp_runtime *runtime, const struct cp_frame *frame,
                            uint64_t flags, struct clrpeek_frame *record)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_frame *found = frame->detail;
    if (found && found->interpreted) {
        cp_mono_describe_interpreted(mono, found->interpreted, flags, record);
        return;
    }

    /* A caller that kept the frame past the walk has no detail. */
    const struct cp_mono_code *code;
    uint64_t address = frame->pc - !(frame->flags & CLRPEEK_FRAME_INTERRUPTED);
    if (cp_mono_code_find(mono, address, &code, NULL) || !code->owner) {
        cp_mono_describe_method(mono, cp_mono_method_get(mono, frame->method), record);
    } else if (code->kind == MONO_CODE_TRAMPOLINE) {
        record->method = cp_mono_trampoline_name(mono, code);
    } else {
        cp_mono_describe_code(mono, code, flags, !(frame->flags & CLRPEEK_FRAME_INTERRUPTED),
                              record);
        if (found && (flags & CLRPEEK_STACKS_ACTUAL_METHODS))
            record->actual_method = cp_mono_actual_method(mono, found);
    }
}
