#include "analysis/profile/allocators.h"

#include <inttypes.h>

enum {
    LISTING_INTERVAL = 100 * CP_MILLISECOND,
    /* A new thread makes itself known to the runtime a moment after the kernel lists it. */
    ARRIVAL = 20 * CP_MILLISECOND,
    /* Brief threads matter if one was seen at every twentieth look or so. */
    BRIEF_THREAD_SPACING = 100 * CP_MILLISECOND,
    BRIEF_THREADS_LEAST = 8,
};

/* No thread allocates a terabyte between two looks, so such a word is no counter. */
static const uint64_t GAIN_MAX = UINT64_C(1) << 40;

static uint64_t read_word(const struct cp_allocators *all, uint64_t address)
{
    struct cp_reader reader = cp_reader_over(&all->roster.process->source.memory);
    return address ? cp_read_pointer(&reader, address) : 0;
}

struct matching {
    struct cp_allocators *all;
    struct cp_map by_tid, by_pointer; /* the threads that lack an allocator */
};

static struct cp_allocating_thread *thread_of(const struct matching *matching, uint64_t pthread)
{
    struct cp_allocating_thread *thread = NULL;
    unsigned reach = matching->all->roster.process->source.cpu->pthread_reach;
    for (unsigned offset = 0; offset <= reach && !thread; offset += CP_POINTER_SIZE)
        thread = cp_map_get(&matching->by_pointer, pthread + offset);
    return thread;
}

static void match(void *context, const struct cp_allocator *allocator)
{
    const struct matching *matching = context;
    struct cp_allocating_thread *thread =
        allocator->thread_pointer
            ? thread_of(matching, allocator->thread_pointer)
            : cp_map_get(&matching->by_tid, (uint64_t)allocator->namespace_tid);
    if (!thread)
        return;
    /* One that the runtime knew before may have lost its seal only for a moment. */
    if (memcmp(thread->at.counters, allocator->counters, sizeof(allocator->counters)) != 0) {
        for (unsigned kind = 0; kind < CP_COUNTER_KINDS; kind++)
            thread->counted[kind] =
                thread->listed.found_ns ? 0 : read_word(matching->all, allocator->counters[kind]);
    }
    thread->at = *allocator;
}

static bool find_allocators(struct cp_allocators *all)
{
    struct matching matching = {.all = all};
    bool is_whole = true;
    CP_FOR_EACH(listed, &all->roster.threads) {
        struct cp_allocating_thread *thread = cp_allocating_thread_of(*listed);
        if (thread->at.seal)
            continue;
        uint64_t pointer = cp_roster_thread_pointer(&all->roster, *listed);
        is_whole &= cp_map_put(&matching.by_tid, (uint64_t)(*listed)->namespace_tid, thread) &&
                    cp_map_put(&matching.by_pointer, pointer, thread);
    }
    if (matching.by_tid.count)
        all->ops->list_allocators(all->types.side.runtime, match, &matching);
    cp_map_deinit(&matching.by_tid);
    cp_map_deinit(&matching.by_pointer);
    return is_whole;
}

cp_status cp_allocators_update(struct cp_allocators *all, bool *has_looked,
                               struct clrpeek_error *error)
{
    uint64_t now = cp_now();
    *has_looked = now - all->listed_ns > LISTING_INTERVAL || now - all->changed_ns < ARRIVAL ||
                  cp_roster_looks_stale(&all->roster);
    if (!*has_looked)
        return CLRPEEK_OK;
    bool changed;
    cp_status status = cp_roster_update(&all->roster, &changed, error);
    if (status || (status = cp_allocated_types_catch_up(&all->types, error)))
        return status;
    all->listed_ns = now;
    all->changed_ns = changed ? now : all->changed_ns;
    return find_allocators(all) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

cp_status cp_allocators_open(struct cp_allocators *all, const struct cp_meter_terms *terms,
                             struct clrpeek_error *error)
{
    all->roster.process = cp_process_of(terms->model->source);
    all->ops = terms->model->backend->allocations;
    all->table = terms->table;
    cp_allocators_clear(all);
    bool has_looked;
    cp_status status = cp_allocated_types_open(&all->types, terms, error);
    if (status || (status = cp_allocators_update(all, &has_looked, error)))
        return status;

    CP_FOR_EACH(listed, &all->roster.threads) {
        if (all->ops->knows_tids || cp_roster_thread_pointer(&all->roster, *listed))
            return CLRPEEK_OK;
    }
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "this C library does not tell which of the runtime's threads is which");
}

uint64_t cp_allocators_take(struct cp_allocators *all, struct cp_allocating_thread *thread,
                            enum cp_counter_kind kind)
{
    uint64_t value = thread->at.seal ? read_word(all, thread->at.counters[kind]) : 0;
    if (value <= thread->counted[kind])
        return 0;
    uint64_t gain = value - thread->counted[kind];
    struct cp_schedstat ignored;
    if (gain > GAIN_MAX || read_word(all, thread->at.seal) != thread->at.seal_value ||
        !cp_roster_read_usage(&all->roster, &thread->listed, &ignored)) {
        thread->at.seal = 0;
        return 0;
    }
    thread->counted[kind] = value;
    all->taken += gain;
    return gain;
}

const struct clrpeek_location *cp_allocators_unknown_type(struct cp_allocators *all)
{
    return cp_places_label(&all->table->places, CLRPEEK_FUNCTION_TYPE, "[unknown type]");
}

cp_stack_id cp_allocators_file_label(struct cp_allocators *all, int32_t tid, const char *label,
                                     const struct clrpeek_location *type)
{
    struct cp_stack_table *table = all->table;
    cp_stack_table_begin_empty(table);
    bool is_built = cp_stack_table_extend(
                        table, cp_places_label(&table->places, CLRPEEK_FUNCTION_GAP, label)) &&
                    cp_stack_table_extend(table, type ? type : cp_allocators_unknown_type(all));
    return is_built ? cp_stack_table_file(table, tid, 0) : 0;
}

/* A counter ends with its thread, so what that allocated since our last look is lost, and a thread
 * may fit between two looks. Each one that we saw stands for about one such interval. */
void cp_allocators_note_brief(const struct cp_allocators *all, struct cp_notes *notes)
{
    uint64_t count = all->roster.brief_count;
    if (count >= BRIEF_THREADS_LEAST && count * BRIEF_THREAD_SPACING > cp_now() - all->cleared_ns)
        cp_note_gap(notes, CP_SAMPLES_LOST,
                    "%" PRIu64
                    " or more threads lived too briefly for all their bytes to be counted",
                    count);
}

void cp_allocators_clear(struct cp_allocators *all)
{
    all->roster.brief_count = 0;
    all->cleared_ns = cp_now();
}

void cp_allocators_close(struct cp_allocators *all)
{
    cp_roster_deinit(&all->roster);
    cp_allocated_types_close(&all->types);
}
