#include "mono/frames.h"

#include "mono/code.h"
#include "mono/debug_info.h"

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
    /* A wrapper's IL is the runtime's, not the source's. */
    if (method->module->image && !method->wrapper)
        cp_image_find_line(method->module->image, record, mono->runtime.notes);
}

static uint32_t recorded_il_offset(struct cp_mono *mono, uint64_t domain, uint64_t method,
                                   struct cp_range code, uint32_t offset)
{
    uint32_t il_offset = CLRPEEK_NO_OFFSET;
    const struct cp_mono_debug_info *info = cp_mono_debug_info_get(mono, domain, method, code);
    if (info)
        cp_mono_debug_il_offset(info, offset, &il_offset);
    return il_offset;
}

/* The table that --debug adds has every instruction, and so is more exact than sequence points. */
uint32_t cp_mono_il_offset(struct cp_mono *mono, const struct cp_mono_code *code, uint32_t offset)
{
    uint32_t il_offset =
        code->kind == MONO_CODE_JIT
            ? recorded_il_offset(mono, code->domain, code->owner, code->range, offset)
            : CLRPEEK_NO_OFFSET;
    if (il_offset == CLRPEEK_NO_OFFSET)
        cp_mono_code_il_offset(mono, code, offset, &il_offset);
    return il_offset;
}

void cp_mono_describe_code(struct cp_mono *mono, const struct cp_mono_code *code, uint64_t flags,
                           struct clrpeek_frame *record)
{
    record->domain = domain_name(mono, code->domain);
    record->native_offset = (uint32_t)(record->pc - code->range.start);
    /* A return address may belong to the next statement; the call before it does not. */
    uint32_t offset = record->native_offset - !(record->flags & CLRPEEK_FRAME_INTERRUPTED);
    if (!(flags & CLRPEEK_STACKS_NO_IL_OFFSETS))
        record->il_offset = cp_mono_il_offset(mono, code, offset);
    cp_mono_describe_method(mono, cp_mono_method_of(mono, code), record);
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
            record->il_offset =
                recorded_il_offset(mono, frame->domain, frame->method, code, record->native_offset);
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
        cp_mono_describe_code(mono, code, flags, record);
        if (found && (flags & CLRPEEK_STACKS_ACTUAL_METHODS))
            record->actual_method = cp_mono_actual_method(mono, found);
    }
}
