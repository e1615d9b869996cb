#include "stacks/stack_json.h"

#include "common/json_output.h"
#include "records/records.h"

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

static void write_thread(struct cp_sink *out, const struct clrpeek_thread *thread,
                         bool with_messages)
{
    json_t *object = json_object();
    put(object, "tid", json_integer(thread->tid));
    put(object, "namespace_tid", nonzero_value((uint64_t)thread->namespace_tid));
    put(object, "managed_id", nonzero_value(thread->managed_id));
    put(object, "name", text_value(thread->name));
    put(object, "complete", json_boolean(!thread->problem));
    put(object, "problem", text_value(thread->problem));
    put(object, "exception", exception_value(thread->exception, with_messages));

    cp_json_begin_object(out, NULL, object);
    cp_json_begin_list(out, "frames");
    for (size_t i = 0; i < thread->frame_count; i++) {
        json_t *frame = frame_value(thread->frames[i]);
        const struct clrpeek_variables *variables = thread->frames[i]->variables;
        put(frame, "variables", variables_value(variables));
        put(frame, "variables_problem", variables ? text_value(variables->problem) : NULL);
        cp_json_add_item(out, frame);
    }
    cp_json_end_list(out);
    cp_json_end_object(out);
}

static json_t *group_value(const struct clrpeek_stack_group *group)
{
    json_t *tids = json_array();
    for (size_t i = 0; i < group->thread_count; i++)
        json_array_append_new(tids, json_integer(group->threads[i]->tid));
    json_t *object = json_object();
    put(object, "count", nonzero_value(group->thread_count));
    put(object, "tids", tids);
    return object;
}

void stacks_write_json(struct cp_sink *out, const struct clrpeek_stacks *stacks, bool with_messages)
{
    cp_json_begin_list(out, "threads");
    for (size_t i = 0; i < stacks->thread_count; i++)
        write_thread(out, stacks->threads[i], with_messages);
    cp_json_end_list(out);
    if (!stacks->groups)
        return;
    cp_json_begin_list(out, "groups");
    for (size_t i = 0; i < stacks->group_count; i++)
        cp_json_add_item(out, group_value(stacks->groups[i]));
    cp_json_end_list(out);
}
