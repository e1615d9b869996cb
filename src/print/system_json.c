#include "print/system_json.h"

#include "print/print.h"

const char *cp_descriptor_kind_name(enum clrpeek_descriptor_kind kind)
{
    static const char *const names[] = {
        [CLRPEEK_DESCRIPTOR_OTHER] = "other",   [CLRPEEK_DESCRIPTOR_FILE] = "file",
        [CLRPEEK_DESCRIPTOR_PIPE] = "pipe",     [CLRPEEK_DESCRIPTOR_TCP] = "tcp",
        [CLRPEEK_DESCRIPTOR_SOCKET] = "socket",
    };
    return names[kind];
}

/* These give NULL for what is to be left out, which "o*" in a format then does. */
static json_t *number_if(bool is_known, uint64_t number)
{
    return is_known ? json_integer((json_int_t)number) : NULL;
}

static json_t *nonzero(uint64_t number)
{
    return number_if(number != 0, number);
}

static json_t *flag(bool is_set)
{
    return is_set ? json_true() : NULL;
}

json_t *cp_descriptor_value(const struct clrpeek_descriptor *descriptor)
{
    bool is_connection = descriptor->kind == CLRPEEK_DESCRIPTOR_TCP && descriptor->peer;
    /* clang-format off */
    return json_pack("{si ss so so* so* so* so* so* so* so* so* so*}",
        "number", descriptor->number,
        "kind", cp_descriptor_kind_name(descriptor->kind),
        "name", cp_json_text(descriptor->name),
        "local", cp_json_text(descriptor->local),
        "peer", cp_json_text(descriptor->peer),
        "peer_pid", nonzero((uint32_t)descriptor->peer_pid),
        "state", cp_json_text(descriptor->state),
        "since_received_ms", number_if(is_connection, descriptor->since_received_ms),
        "since_sent_ms", number_if(is_connection, descriptor->since_sent_ms),
        "accepted", flag(descriptor->flags & CLRPEEK_DESCRIPTOR_ACCEPTED),
        "unanswered", flag(descriptor->flags & CLRPEEK_DESCRIPTOR_UNANSWERED),
        "half_closed", flag(descriptor->flags & CLRPEEK_DESCRIPTOR_HALF_CLOSED));
    /* clang-format on */
}

static json_t *thread_value(const struct clrpeek_thread_use *use)
{
    return json_pack("{si so* so* so*}", "tid", use->tid, "cpu_us", nonzero(use->cpu_us),
                     "cpu_percent", number_if(use->has_shares, use->cpu_percent),
                     "runnable_percent", number_if(use->has_shares, use->runnable_percent));
}

static json_t *child_value(const struct clrpeek_child *child)
{
    return json_pack("{si so* so* so* so*}", "pid", child->pid, "namespace_pid",
                     number_if(child->namespace_pid != child->pid, (uint32_t)child->namespace_pid),
                     "name", cp_json_text(child->name), "zombie", flag(child->is_zombie),
                     "filled_pipe",
                     number_if(child->filled_pipe >= 0, (uint32_t)child->filled_pipe));
}

/* A list that lacks an item is of no use, so that frees it. */
static void append(json_t **list, json_t *item)
{
    if (json_array_append_new(*list, item) != 0) {
        json_decref(*list);
        *list = NULL;
    }
}

json_t *cp_system_value(const struct clrpeek_system *system)
{
    json_t *descriptors = json_array(), *threads = json_array(), *children = json_array();
    for (size_t i = 0; i < system->descriptor_count; i++)
        append(&descriptors, cp_descriptor_value(system->descriptors[i]));
    for (size_t i = 0; i < system->thread_count; i++)
        append(&threads, thread_value(system->threads[i]));
    for (size_t i = 0; i < system->child_count; i++)
        append(&children, child_value(system->children[i]));
    json_t *memory = system->memory_limit
                         ? json_pack("{sI sI}", "limit", (json_int_t)system->memory_limit, "usage",
                                     (json_int_t)system->memory_usage)
                         : NULL;
    /* clang-format off */
    return json_pack("{so* s{sI so* so} s{sI so* so} so so*}",
        "host", cp_json_text(system->host),
        "descriptors", "open", (json_int_t)system->descriptor_total,
                       "limit", nonzero(system->descriptor_limit), "list", descriptors,
        "threads", "count", (json_int_t)system->thread_count,
                   "limit", nonzero(system->thread_limit), "list", threads,
        "children", children,
        "cgroup_memory", memory);
    /* clang-format on */
}
