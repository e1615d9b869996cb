/* The facts that only a report gathers, as JSON. */
#include "common/json_output.h"
#include "print/system_json.h"
#include "records/records.h"
#include "report/report.h"

json_t *counted_value(const struct clrpeek_tally *tally)
{
    if (!tally)
        return NULL;
    json_t *object = json_object();
    put(object, "name", text_value(tally->name));
    put(object, "count", number_value(tally->count));
    put(object, "holder", text_value(tally->holder));
    return object;
}

static json_t *tallies_value(const struct clrpeek_tallies *tallies, size_t top)
{
    if (!tallies)
        return NULL;
    json_t *object = json_object(), *groups = json_array();
    for (size_t i = 0; i < rows_shown(tallies->tally_count, top); i++)
        json_array_append_new(groups, counted_value(tallies->tallies[i]));
    put(object, "count", number_value(tallies->total));
    put(object, "groups", groups);
    return object;
}

json_t *hoard_value(const struct clrpeek_hoard *hoard)
{
    static const char *const names[] = {
        [CLRPEEK_HOARD_HANDLERS] = "handlers",
        [CLRPEEK_HOARD_TIMERS] = "timers",
        [CLRPEEK_HOARD_REGISTRATIONS] = "registrations",
        [CLRPEEK_HOARD_SCOPE] = "scope",
        [CLRPEEK_HOARD_BACKLOG] = "backlog",
    };
    if (!hoard)
        return NULL;
    json_t *object = json_object();
    put(object, "kind", json_string(names[hoard->kind]));
    put(object, "object", address_value(hoard->object));
    put(object, "holder", text_value(hoard->holder));
    put(object, "count", number_value(hoard->count));
    put(object, "item_type", text_value(hoard->item_type));
    put(object, "callback", text_value(hoard->callback));
    put(object, "linked", flag_value(hoard->is_linked));
    put(object, "bytes", nonzero_value(hoard->bytes));
    return object;
}

json_t *growth_value(const struct clrpeek_growth *growth)
{
    static const char *const courses[] = {
        [CLRPEEK_COURSE_STEADY] = "steady",   [CLRPEEK_COURSE_GROWS] = "grows",
        [CLRPEEK_COURSE_ROSE] = "rose",       [CLRPEEK_COURSE_FELL] = "fell",
        [CLRPEEK_COURSE_UNKNOWN] = "unknown",
    };
    static const char *const bounds[] = {
        [CLRPEEK_BOUND_LIMIT] = "limit",
        [CLRPEEK_BOUND_EXPIRY] = "expiry",
        [CLRPEEK_BOUND_ROOM] = "room",
    };
    if (!growth)
        return NULL;
    json_t *object = json_object();
    put(object, "object", address_value(growth->object));
    put(object, "type", text_value(growth->type));
    put(object, "course", json_string(courses[growth->course]));
    put(object, "first_count", number_value(growth->first_count));
    put(object, "last_count", number_value(growth->last_count));
    put(object, "span_ms", number_value(growth->span_ms));
    put(object, "holder", text_value(growth->holder));
    put(object, "item_type", text_value(growth->item_type));
    put(object, "item_bytes", nonzero_value(growth->item_bytes));
    put(object, "users", flag_value(growth->is_users));
    put(object, "lasting", flag_value(growth->is_lasting));
    put(object, "bound", text_value(bounds[growth->bound]));
    return object;
}

static json_t *fault_value(const struct clrpeek_fault *fault)
{
    json_t *object = json_object();
    put(object, "count", number_value(fault->count));
    put(object, "type", text_value(fault->type));
    put(object, "frame", fault->frame ? frame_value(fault->frame) : NULL);
    return object;
}

void vitals_write_json(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_vitals *vitals = report->answer->vitals;
    cp_json_add(out, "heap_limit", nonzero_value(vitals->heap_limit));
    cp_json_add(out, "pins", tallies_value(vitals->pins, report->top));
    cp_json_add(out, "finalizer_queue", tallies_value(vitals->finalizer_queue, report->top));
    cp_json_add(out, "timers", tallies_value(vitals->timers, report->top));
    cp_json_add(out, "open_handles", tallies_value(vitals->open_handles, report->top));
    cp_json_add(out, "assemblies_in_memory", tallies_value(vitals->assemblies, report->top));
    cp_json_add(out, "http_handlers", number_value(vitals->http_handler_count));
    cp_json_add(out, "fragmented_generation", text_value(vitals->fragmented_generation));
    cp_json_add(out, "survivors", counted_value(vitals->survivors));
    cp_json_add(out, "host_stopping", flag_value(vitals->stopping));
    cp_json_begin_list(out, "faulted_tasks");
    for (size_t i = 0; i < rows_shown(vitals->fault_count, report->top); i++)
        cp_json_add_item(out, fault_value(vitals->faults[i]));
    cp_json_end_list(out);
    if (!report->answer->retained)
        return;
    cp_json_begin_list(out, "hoards");
    for (size_t i = 0; i < vitals->hoard_count; i++)
        cp_json_add_item(out, hoard_value(vitals->hoards[i]));
    cp_json_end_list(out);
    if (!vitals->growths)
        return;
    cp_json_begin_list(out, "growth");
    for (size_t i = 0; i < rows_shown(vitals->growth_count, report->top); i++)
        cp_json_add_item(out, growth_value(vitals->growths[i]));
    cp_json_end_list(out);
}

json_t *blocks_value(const struct clrpeek_block_size *blocks)
{
    if (!blocks)
        return NULL;
    json_t *object = tally_value(NULL, blocks->count, blocks->bytes);
    put(object, "size", number_value(blocks->size));
    return object;
}

static json_t *malloc_value(const struct clrpeek_native *native)
{
    json_t *object = json_object(), *arenas = json_array(), *sizes = json_array();
    for (size_t i = 0; i < native->arena_count; i++) {
        json_t *arena = json_object();
        put(arena, "address", address_value(native->arenas[i]->address));
        put(arena, "used", number_value(native->arenas[i]->used_bytes));
        put(arena, "free", number_value(native->arenas[i]->free_bytes));
        json_array_append_new(arenas, arena);
    }
    for (size_t i = 0; i < native->size_count; i++)
        json_array_append_new(sizes, blocks_value(native->sizes[i]));
    put(object, "used", number_value(native->malloc_used));
    put(object, "free", number_value(native->malloc_free));
    put(object, "mapped", number_value(native->malloc_mapped));
    put(object, "partial", flag_value(native->is_partial));
    put(object, "arenas", arenas);
    put(object, "sizes", sizes);
    return object;
}

void native_write_json(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_native *native = report->answer->native;
    cp_json_add(out, "malloc", native->has_malloc ? malloc_value(native) : NULL);
    cp_json_add(out, "loader", nonzero_value(native->loader_bytes));
    cp_json_add(out, "compiled_code", number_value(native->compiled_bytes));
    cp_json_add(out, "other", number_value(native->other_bytes));
}

void system_write_json(struct cp_sink *out, const struct report *report)
{
    json_auto_t *object = cp_system_value(report->answer->system);
    const char *name;
    json_t *member;
    json_object_foreach(object, name, member) cp_json_add(out, name, json_incref(member));
}

static json_t *throw_value(const struct clrpeek_throw *each)
{
    json_t *object = json_object();
    put(object, "type", text_value(each->exception->type));
    put(object, "frame", each->frame ? frame_value(each->frame) : NULL);
    return object;
}

void death_write_json(struct cp_sink *out, const struct report *report)
{
    static const char *const names[] = {
        [CLRPEEK_DEATH_SIGNAL] = "signal",       [CLRPEEK_DEATH_FAULT] = "fault",
        [CLRPEEK_DEATH_EXCEPTION] = "exception", [CLRPEEK_DEATH_OUT_OF_MEMORY] = "out-of-memory",
        [CLRPEEK_DEATH_NO_THREAD] = "no-thread", [CLRPEEK_DEATH_STACK_OVERFLOW] = "stack-overflow",
        [CLRPEEK_DEATH_FAIL_FAST] = "fail-fast", [CLRPEEK_DEATH_ABORT] = "abort",
    };
    const struct clrpeek_death *death = report->answer->death;
    cp_json_add(out, "cause", json_string(names[death->cause]));
    cp_json_add(out, "signal", json_integer(death->signal));
    cp_json_add(out, "address", death->has_address ? address_value(death->address) : NULL);
    cp_json_add(out, "last_words", text_value(death->last_words));
    cp_json_add(out, "message", report->shows_messages ? text_value(death->message) : NULL);
    cp_json_add(out, "escaped_from", text_value(death->escape));
    cp_json_add(out, "stack_size", nonzero_value(death->stack_size));
    cp_json_begin_list(out, "exceptions");
    for (size_t i = 0; i < death->throw_count; i++)
        cp_json_add_item(out, throw_value(death->throws[i]));
    cp_json_end_list(out);
}
