#include "common/json_output.h"
#include "print/phrases.h"
#include "records/records.h"

static const char *const kind_names[] = {
    [CLRPEEK_FRAME_MANAGED] = "managed",
    [CLRPEEK_FRAME_NATIVE] = "native",
    [CLRPEEK_FRAME_MANAGED_TO_NATIVE] = "managed-to-native",
    [CLRPEEK_FRAME_TRAMPOLINE] = "trampoline",
    [CLRPEEK_FRAME_RUNTIME] = "runtime",
    [CLRPEEK_FRAME_DEBUGGER_INVOKE] = "debugger-invoke",
    [CLRPEEK_FRAME_INTERPRETED] = "interpreted",
    [CLRPEEK_FRAME_INTERPRETER_TO_MANAGED] = "interpreter-to-managed",
};

static json_t *offset_value(uint32_t offset)
{
    return offset == CLRPEEK_NO_OFFSET ? NULL : json_integer(offset);
}

static json_t *registers_value(const struct clrpeek_frame *frame)
{
    json_t *all = frame->register_count ? json_object() : NULL;
    for (size_t i = 0; i < frame->register_count; i++) {
        const struct clrpeek_register *each = frame->registers[i];
        json_t *object = json_object();
        put(object, "value", address_value(each->value));
        put(object, "saved_at", nonzero_address_value(each->saved_at));
        put(all, each->name, object);
    }
    return all;
}

json_t *frame_value(const struct clrpeek_frame *frame)
{
    json_t *object = json_object();
    put(object, "kind", text_value(kind_names[frame->kind]));
    put(object, "pc", address_value(frame->pc));
    put(object, "sp", nonzero_address_value(frame->sp));
    put(object, "method", text_value(frame->method));
    put(object, "actual_method", text_value(frame->actual_method));
    put(object, "domain", text_value(frame->domain));
    put(object, "transition", text_value(frame->transition));
    put(object, "module", text_value(frame->module));
    put(object, "origin", text_value(cp_origin_name(frame->origin)));
    put(object, "module_offset", nonzero_address_value(frame->module_offset));
    put(object, "token", nonzero_value(frame->token));
    put(object, "native_offset", offset_value(frame->native_offset));
    put(object, "il_offset", offset_value(frame->il_offset));
    put(object, "file", text_value(frame->file));
    put(object, "line", nonzero_value(frame->line));
    put(object, "line_uncertain", flag_value(frame->line && frame->line_problem));
    put(object, "line_problem", text_value(frame->line_problem));
    put(object, "interrupted", flag_value(frame->flags & CLRPEEK_FRAME_INTERRUPTED));
    put(object, "inlined", flag_value(frame->flags & CLRPEEK_FRAME_INLINED));
    put(object, "awaiting", flag_value(frame->flags & CLRPEEK_FRAME_AWAITING));
    put(object, "funclet", flag_value(frame->flags & CLRPEEK_FRAME_FUNCLET));
    put(object, "precompiled", flag_value(frame->flags & CLRPEEK_FRAME_PRECOMPILED));
    put(object, "signal_frame", flag_value(frame->flags & CLRPEEK_FRAME_SIGNAL));
    put(object, "after_gap", flag_value(frame->flags & CLRPEEK_FRAME_AFTER_GAP));
    put(object, "registers", registers_value(frame));
    return object;
}

json_t *place_value(const struct clrpeek_frame *frame)
{
    json_t *object = frame ? frame_value(frame) : NULL;
    json_object_del(object, "pc");
    json_object_del(object, "sp");
    return object;
}
