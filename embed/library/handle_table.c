/* A handle is a slot's index and generation, so a released one is known even when its slot is used
 * again. Slots never move, and only taking and returning one needs the lock. */
#include "library/handle_table.h"

#include <execinfo.h>
#include <inttypes.h>
#include <pthread.h>

#include "base/text.h"

enum {
    CHUNK_SIZE = 4096,
    CHUNK_MAX = 16384,
    HALF_BITS = 32,
    TRACE_DEPTH = 12,
    QUARANTINE = 65536, /* released slots whose history debug mode keeps */
};

struct trace {
    void *frames[TRACE_DEPTH];
    int depth;
};

struct history {
    uint32_t generation;
    struct trace made, released;
};

struct slot {
    _Atomic uint64_t state; /* the generation, then the count of references */
    atomic_uint gc_handle;  /* 0 once it has been freed */
    MonoDomain *domain;
    uint32_t next_free;
    struct history *history; /* in debug mode; guarded by the lock */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot *chunks[CHUNK_MAX];
static atomic_uint slot_count;
static uint32_t first_free, last_free, free_count; /* a queue */

static uint64_t pair(uint32_t generation, uint32_t low)
{
    return (uint64_t)generation << HALF_BITS | low;
}

static uint32_t generation_of(uint64_t paired)
{
    return (uint32_t)(paired >> HALF_BITS);
}

static struct slot *slot_at(uint32_t index)
{
    return &chunks[index / CHUNK_SIZE][index % CHUNK_SIZE];
}

/* NULL for a number that was never a handle. */
static struct slot *slot_of(clrpeek_handle handle)
{
    return (uint32_t)handle < slot_count ? slot_at((uint32_t)handle) : NULL;
}

static bool take_slot(uint32_t *index)
{
    if (free_count > (cp_embed.debug ? QUARANTINE : 0)) {
        *index = first_free;
        first_free = slot_at(first_free)->next_free;
        free_count--;
        return true;
    }
    *index = slot_count;
    if (*index == CHUNK_MAX * CHUNK_SIZE)
        return false;
    struct slot **chunk = &chunks[*index / CHUNK_SIZE];
    if (!*chunk)
        *chunk = calloc(CHUNK_SIZE, sizeof(struct slot));
    slot_count += *chunk != NULL;
    return *chunk;
}

static void return_slot(uint32_t index)
{
    *(free_count++ ? &slot_at(last_free)->next_free : &first_free) = index;
    last_free = index;
}

static struct trace trace_here(void)
{
    struct trace trace = {0};
    if (cp_embed.debug)
        trace.depth = backtrace(trace.frames, TRACE_DEPTH);
    return trace;
}

static void append_trace(struct cp_text *text, const char *title, const struct trace *trace)
{
    CP_AUTO_FREE char **lines =
        trace->depth ? backtrace_symbols(trace->frames, trace->depth) : NULL;
    if (lines)
        cp_text_printf(text, "\n  %s:", title);
    for (int i = 0; lines && i < trace->depth; i++)
        cp_text_printf(text, "\n    %s", lines[i]);
}

static void report(const char *what, clrpeek_handle handle, const struct trace *use)
{
    struct history history = {0};
    const struct slot *slot = slot_of(handle);
    pthread_mutex_lock(&lock);
    if (slot && slot->history && slot->history->generation == generation_of(handle))
        history = *slot->history;
    pthread_mutex_unlock(&lock);

    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_printf(&text, "handle 0x%" PRIx64 " %s", handle, what);
    append_trace(&text, "made at", &history.made);
    append_trace(&text, "released at", &history.released);
    append_trace(&text, "used at", use);
    cp_report(text.failed ? what : text.data);
}

static int fail_released(clrpeek_handle handle, struct clrpeek_error *error)
{
    struct trace use = trace_here();
    if (cp_embed.debug)
        report("was used after its release", handle, &use);
    return cp_fail(error, CLRPEEK_EMBED_RELEASED,
                   "handle 0x%" PRIx64 " has been released, or never was a handle", handle);
}

/* Adds 1 or -1 to the count of a live handle, and gives the count before; else 0. */
static uint32_t add_references(clrpeek_handle handle, int change)
{
    struct slot *slot = slot_of(handle);
    uint64_t state = slot ? slot->state : 0;
    while (generation_of(state) == generation_of(handle) && (uint32_t)state) {
        /* A count that would overflow stays there, which leaks the object. */
        if ((uint32_t)state == UINT32_MAX ||
            atomic_compare_exchange_weak(&slot->state, &state, state + (uint64_t)change))
            return (uint32_t)state;
    }
    return 0;
}

int cp_handle_wrap(uint32_t gc_handle, MonoDomain *domain, clrpeek_handle *handle,
                   struct clrpeek_error *error)
{
    struct trace made = trace_here();
    *handle = 0;
    uint32_t index;
    pthread_mutex_lock(&lock);
    if (take_slot(&index)) {
        struct slot *slot = slot_at(index);
        uint32_t generation = generation_of(slot->state) % UINT32_MAX + 1;
        if (cp_embed.debug && !slot->history)
            slot->history = malloc(sizeof(*slot->history));
        if (slot->history)
            *slot->history = (struct history){.generation = generation, .made = made};
        slot->gc_handle = gc_handle;
        slot->domain = domain;
        slot->state = pair(generation, 1);
        *handle = pair(generation, index);
    }
    pthread_mutex_unlock(&lock);
    if (*handle)
        return CLRPEEK_OK;
    mono_gchandle_free(gc_handle);
    return cp_fail(error, CLRPEEK_NO_MEMORY, "no room for more than %u handles", slot_count);
}

uint32_t cp_handle_unwrap(clrpeek_handle handle)
{
    return slot_at((uint32_t)handle)->gc_handle;
}

int clrpeek_handle_ref(clrpeek_handle handle, struct clrpeek_error *error)
{
    return !handle || add_references(handle, 1) ? CLRPEEK_OK : fail_released(handle, error);
}

int clrpeek_handle_unref(clrpeek_handle handle, struct clrpeek_error *error)
{
    uint32_t before = add_references(handle, -1);
    if (before != 1)
        return before || !handle ? CLRPEEK_OK : fail_released(handle, error);

    /* Mono allows this call on a thread that it does not know. */
    struct slot *slot = slot_at((uint32_t)handle);
    uint32_t gc_handle = atomic_exchange(&slot->gc_handle, 0);
    if (gc_handle && cp_visit_begin()) {
        mono_gchandle_free(gc_handle);
        cp_visit_end();
    }
    struct trace released = trace_here();
    pthread_mutex_lock(&lock);
    if (slot->history)
        slot->history->released = released;
    return_slot((uint32_t)handle);
    pthread_mutex_unlock(&lock);
    return CLRPEEK_OK;
}

/* SGen would keep its handles, which would then point at freed memory. Boehm has freed them. */
void cp_handles_clear_domain(CP_UNUSED MonoProfiler *profiler, MonoDomain *domain)
{
    for (uint32_t index = 0, count = slot_count; index < count; index++) {
        struct slot *slot = slot_at(index);
        pthread_mutex_lock(&lock);
        uint32_t gc_handle = slot->domain == domain ? atomic_exchange(&slot->gc_handle, 0) : 0;
        pthread_mutex_unlock(&lock);
        if (gc_handle && !cp_embed.is_boehm)
            mono_gchandle_free(gc_handle);
    }
}

size_t clrpeek_handles_audit(void)
{
    size_t alive = 0;
    for (uint32_t index = 0, count = slot_count; index < count; index++) {
        uint64_t state = slot_at(index)->state;
        alive += (uint32_t)state != 0;
        if ((uint32_t)state && cp_embed.debug)
            report("has not been released", pair(generation_of(state), index), &(struct trace){0});
    }
    return alive;
}
