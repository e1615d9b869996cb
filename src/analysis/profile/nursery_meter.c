/* Allocated bytes by thread and type, where there are no watchpoints, and so no stacks.
 *
 * The counters tell how much each thread has allocated. At each look its cursor is noted, and at
 * the next the objects that it has put there since are read. Their types share the thread's bytes.
 * After a collection the memory may hold other young objects, or none, and the bytes then wait for
 * the next look. */
#include "analysis/profile/allocators.h"

enum {
    INTERVAL = 5 * CP_MILLISECOND,
    WINDOW = 32 * 1024,
    TYPES_MAX = 64, /* in one window */
    PATIENCE = 200 * CP_MILLISECOND,
};

static const char NO_STACK[] = "[unknown stack]";

struct young_thread {
    struct cp_allocating_thread allocating;
    uint64_t cursor;
    uint64_t gain;    /* since the last look */
    uint64_t owed;    /* bytes that have no type yet */
    uint64_t paid_ns; /* since when */
};

struct nursery_meter {
    struct cp_weight_meter base;
    struct cp_allocators allocators;
    uint64_t due_ns;

    /* Of one window. */
    struct share {
        const struct clrpeek_location *type;
        uint64_t bytes;
    } shares[TYPES_MAX];
    size_t share_count;
    uint8_t window[WINDOW];
};

static struct nursery_meter *meter_of(struct cp_weight_meter *base)
{
    return CP_CONTAINER_OF(base, struct nursery_meter, base);
}

static struct young_thread *young_thread_of(struct cp_listed_thread *listed)
{
    return CP_CONTAINER_OF(listed, struct young_thread, allocating.listed);
}

static bool pay(struct nursery_meter *meter, const struct young_thread *thread,
                const struct clrpeek_location *type, uint64_t bytes)
{
    if (!bytes)
        return true;
    cp_stack_id stack =
        cp_allocators_file_label(&meter->allocators, thread->allocating.listed.tid, NO_STACK, type);
    if (stack)
        cp_stack_table_count(meter->allocators.table, stack, type != NULL, bytes);
    return stack;
}

static bool add_share(struct nursery_meter *meter, const struct clrpeek_location *type,
                      uint64_t bytes)
{
    size_t i = 0;
    while (i < meter->share_count && meter->shares[i].type != type)
        i++;
    if (i == TYPES_MAX)
        return false;
    if (i == meter->share_count)
        meter->shares[meter->share_count++] = (struct share){type, 0};
    meter->shares[i].bytes += bytes;
    return true;
}

/* Free space ends a buffer. What follows is the same thread's only if no other has allocated. It
 * gives the bytes of the objects that it has shared out. */
static uint64_t walk(struct nursery_meter *meter, struct cp_span bytes, bool is_alone)
{
    uint64_t total = 0;
    meter->share_count = 0;
    for (uint64_t offset = 0, size; offset < bytes.size; offset += size) {
        struct cp_cursor object = cp_cursor_at(bytes, offset);
        uint64_t id = cp_cursor_u64(&object);
        const struct cp_allocated_type *type = cp_allocated_type_of(&meter->allocators.types, id);
        size = CP_OBJECT_ALIGNMENT;
        if (!id && is_alone)
            continue;
        if (!type || (!is_alone && (type->shape.flags & CP_HEAP_TYPE_FREE)))
            break;
        struct cp_cursor length = cp_cursor_at(bytes, offset + type->shape.length_offset);
        uint64_t elements = (uint64_t)cp_cursor_u32(&length) * type->shape.element_size;
        size = cp_align_up(type->shape.base_size + elements, CP_OBJECT_ALIGNMENT);
        if (type->shape.flags & CP_HEAP_TYPE_FREE)
            continue;
        if (!add_share(meter, type->location, size))
            break;
        total += size;
    }
    return total;
}

static bool share_out(struct nursery_meter *meter, struct young_thread *thread, bool is_alone)
{
    struct cp_reader reader = cp_reader_over(&meter->allocators.roster.process->source.memory);
    struct cp_span bytes =
        cp_read_some(&reader, thread->cursor, meter->window, cp_min(thread->gain, WINDOW));
    uint64_t total = walk(meter, bytes, is_alone), owed = thread->owed;
    bool is_paid = true;
    for (size_t i = 0; i < meter->share_count; i++) {
        double part = (double)meter->shares[i].bytes / (double)total;
        uint64_t share = i + 1 == meter->share_count
                             ? thread->owed
                             : cp_min((uint64_t)(part * (double)owed), thread->owed);
        is_paid &= pay(meter, thread, meter->shares[i].type, share);
        thread->owed -= share;
    }
    return is_paid;
}

static bool write_off(struct nursery_meter *meter, struct young_thread *thread)
{
    uint64_t owed = thread->owed;
    thread->owed = 0;
    return pay(meter, thread, NULL, owed);
}

/* Where one counter has the large objects too, it gains far more than the cursor moves. */
static uint64_t count_elsewhere(const struct nursery_meter *meter,
                                const struct young_thread *thread, uint64_t cursor)
{
    if (thread->allocating.at.counters[CP_COUNTER_LARGE] || cursor < thread->cursor)
        return 0;
    uint64_t moved = cursor - thread->cursor + meter->allocators.ops->buffer_size;
    return thread->gain / 2 > moved ? thread->gain - moved : 0;
}

static bool look_at(struct nursery_meter *meter, struct young_thread *thread, bool is_alone)
{
    struct cp_allocators *all = &meter->allocators;
    struct cp_reader reader = cp_reader_over(&all->roster.process->source.memory);
    const struct cp_allocator *at = &thread->allocating.at;
    uint64_t cursor = at->seal ? cp_read_pointer(&reader, at->cursor) : 0;
    uint64_t elsewhere = count_elsewhere(meter, thread, cursor);
    if (!thread->owed)
        thread->paid_ns = cp_now();
    thread->gain -= elsewhere;
    thread->owed += thread->gain;
    bool is_paid = pay(meter, thread, NULL,
                       elsewhere + cp_allocators_take(all, &thread->allocating, CP_COUNTER_LARGE));
    if (thread->gain && thread->cursor)
        is_paid &= share_out(meter, thread, is_alone);
    if (cp_now() - thread->paid_ns > PATIENCE || !at->seal)
        is_paid &= write_off(meter, thread);
    thread->cursor = cursor;
    return is_paid;
}

static cp_status look(struct nursery_meter *meter, struct clrpeek_error *error)
{
    struct cp_allocators *all = &meter->allocators;
    size_t busy = 0;
    CP_FOR_EACH(listed, &all->roster.threads) {
        struct young_thread *thread = young_thread_of(*listed);
        thread->gain = cp_allocators_take(all, &thread->allocating, CP_COUNTER_SMALL);
        busy += thread->gain != 0;
    }
    cp_status status = cp_allocated_types_catch_up(&all->types, error);
    if (busy)
        cp_side_runtime_refresh(&all->types.side);
    for (size_t i = 0; i < all->roster.threads.count && !status; i++) {
        if (!look_at(meter, young_thread_of(all->roster.threads.items[i]), busy == 1))
            status = cp_fail_no_memory(error);
    }
    /* A look at many threads takes long, and must stay a small part of the time. */
    meter->due_ns = cp_now() + cp_meter_jitter(INTERVAL * (1 + all->roster.threads.count / 64));
    bool has_looked;
    return status ? status : cp_allocators_update(all, &has_looked, error);
}

static cp_status run(struct cp_weight_meter *base, uint64_t deadline_ns,
                     struct clrpeek_error *error)
{
    struct nursery_meter *meter = meter_of(base);
    cp_status status;
    do {
        cp_meter_sleep_until(cp_min(meter->due_ns, deadline_ns));
        status = look(meter, error);
    } while (!status && cp_now() < deadline_ns);
    return status ? status : cp_process_find_agent(meter->allocators.roster.process, error);
}

static void settle(struct cp_weight_meter *base, struct cp_notes *notes)
{
    struct nursery_meter *meter = meter_of(base);
    CP_FOR_EACH(thread, &meter->allocators.roster.threads) {
        if (!write_off(meter, young_thread_of(*thread)))
            cp_note_out_of_memory(notes);
    }
    cp_allocators_note_brief(&meter->allocators, notes);
}

static void clear(struct cp_weight_meter *base)
{
    cp_allocators_clear(&meter_of(base)->allocators);
}

static void close_meter(struct cp_weight_meter *base)
{
    cp_allocators_close(&meter_of(base)->allocators);
    free(meter_of(base));
}

cp_status cp_nursery_meter_open(const struct cp_meter_terms *terms, struct cp_weight_meter **opened,
                                struct clrpeek_error *error)
{
    struct nursery_meter *meter = calloc(1, sizeof(*meter));
    if (!meter)
        return cp_fail_no_memory(error);
    meter->base = (struct cp_weight_meter){
        .run = run, .settle = settle, .clear = clear, .close = close_meter};
    meter->allocators.roster.record_size = sizeof(struct young_thread);
    cp_status status = cp_allocators_open(&meter->allocators, terms, error);
    if (!status)
        status = look(meter, error);
    if (status)
        close_meter(&meter->base);
    else
        *opened = &meter->base;
    return status;
}
