#include "stacks/stack_json.h"

#include "common/json_output.h"
#include "heap/value_json.h"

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
    put(object, "module_offset", nonzero_address_value(frame->module_offset));
    put(object, "token", nonzero_value(frame->token));
    put(object, "native_offset", offset_value(frame->native_offset));
    put(object, "il_offset", offset_value(frame->il_offset));
    put(object, "file", text_value(frame->file));
    put(object, "line", nonzero_value(frame->line));
    put(object, "interrupted", flag_value(frame->flags & CLRPEEK_FRAME_INTERRUPTED));
    put(object, "inlined", flag_value(frame->flags & CLRPEEK_FRAME_INLINED));
    put(object, "funclet", flag_value(frame->flags & CLRPEEK_FRAME_FUNCLET));
    put(object, "precompiled", flag_value(frame->flags & CLRPEEK_FRAME_PRECOMPILED));
    put(object, "signal_frame", flag_value(frame->flags & CLRPEEK_FRAME_SIGNAL));
    put(object, "after_gap", flag_value(frame->flags & CLRPEEK_FRAME_AFTER_GAP));
    put(object, "registers", registers_value(frame));
    put(object, "variables", variables_value(frame->variables));
    return object;
}

static json_t *exception_value(const struct clrpeek_exception *exception, bool with_messages)
{
    if (!exception)
        return NULL;
    json_t *object = json_object();
    put(object, "object", address_value(exception->object));
    put(object, "type", text_value(exception->type));
    put(object, "message", with_messages ? text_value(exception->message) : NULL);
    put(object, "inner", exception_value(exception->inner, with_messages));
    return object;
}

static void write_thread(const struct clrpeek_thread *thread, bool with_messages)
{
    json_t *object = json_object();
    put(object, "tid", json_integer(thread->tid));
    put(object, "namespace_tid", nonzero_value((uint64_t)thread->namespace_tid));
    put(object, "managed_id", nonzero_value(thread->managed_id));
    put(object, "name", text_value(thread->name));
    put(object, "complete", json_boolean(!thread->problem));
    put(object, "problem", text_value(thread->problem));
    put(object, "exception", exception_value(thread->exception, with_messages));

    answer_begin_item_with_list(object, "frames");
    for (size_t i = 0; i < thread->frame_count; i++)
        answer_add_item(frame_value(thread->frames[i]));
    answer_end_item_with_list();
}

static json_t *group_value(const struct stack_group *group)
{
    json_t *tids = json_array();
    for (size_t i = 0; i < group->count; i++)
        json_array_append_new(tids, json_integer(group->threads[i]->tid));
    json_t *object = json_object();
    put(object, "count", nonzero_value(group->count));
    put(object, "tids", tids);
    return object;
}

void stacks_write_json(const struct clrpeek_stacks *stacks, const struct stack_groups *groups,
                       bool with_messages)
{
    answer_begin_list("threads");
    for (size_t i = 0; i < stacks->thread_count; i++)
        write_thread(stacks->threads[i], with_messages);
    answer_end_list();
    if (!groups)
        return;
    answer_begin_list("groups");
    for (size_t i = 0; i < groups->count; i++)
        answer_add_item(group_value(&groups->groups[i]));
    answer_end_list();
}
