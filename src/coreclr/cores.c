#include "coreclr/cores.h"

#include "base/holes.h"
#include "coreclr/loader/module_list.h"
#include "coreclr/modules.h"
#include "coreclr/threads.h"
#include "target/ranges.h"

static cp_status expect_module(void *clr, uint64_t module)
{
    cp_clr_module_expect(clr, module);
    return CLRPEEK_OK;
}

/* Precompiled code is read from an assembly's file before its module is looked at. */
static void expect_modules(struct cp_clr *clr)
{
    /* A small core may lack the list, and that alone takes nothing from an answer. */
    CP_NOTES_SCOPE(scope, &clr->runtime);
    CP_UNUSED cp_status status = cp_clr_modules_visit(clr, expect_module, clr, NULL);
    cp_notes_deinit(&scope.notes);
}

bool cp_clr_is_code_file(const struct cp_region *region)
{
    return region && region->path && strcmp(region->path, "/memfd:doublemapper") == 0;
}

static void note_lost_code(struct cp_clr *clr)
{
    struct cp_source *source = clr->runtime.source;
    bool is_left_out = false;
    CP_IGNORE_HOLES();
    CP_FOR_EACH(region, &source->regions) {
        if (!cp_clr_is_code_file(region))
            continue;
        struct cp_reader reader = cp_reader_over(&source->memory);
        cp_read_u8(&reader, region->range.start);
        if (reader.status == CLRPEEK_OK || reader.status == CLRPEEK_TRUNCATED)
            return;
        is_left_out = true;
    }
    if (is_left_out)
        cp_note_gap(clr->runtime.notes, CP_CORE_INCOMPLETE,
                    "the core leaves out shared memory, where .NET keeps compiled code and types; "
                    "let coredump_filter include 0x2, as the default 0x33 does");
}

struct known_stack {
    struct cp_range range;
    int32_t tid;
};

/* On a signal stack, the thread pointer still tells: it points into the top of a thread's own
 * stack, except for the main thread. */
static bool runs_on(const struct cp_clr *clr, const struct cp_os_thread *thread,
                    struct cp_range stack)
{
    return cp_range_contains(stack, thread->registers.value[clr->runtime.source->cpu->sp]) ||
           cp_range_contains(stack, thread->thread_pointer);
}

static bool has_foreign_ids(const struct cp_clr *clr)
{
    CP_FOR_EACH(thread, &clr->runtime.snapshot->threads) {
        const struct cp_clr_thread *record = clr_thread_of(clr, thread);
        if (record && runs_on(clr, thread, record->stack))
            return false;
    }
    return clr->threads.count > 0;
}

/* A debugger outside the process's pid namespace records ids that the runtime never saw. */
static void match_threads_by_stack(struct cp_clr *clr)
{
    CP_VECTOR(struct known_stack) stacks = {0};
    for (size_t i = 0; i < clr->threads.capacity; i++) {
        const struct cp_map_entry *entry = &clr->threads.entries[i];
        const struct cp_clr_thread *record = entry->value;
        if (record &&
            !cp_vector_push(&stacks, (struct known_stack){record->stack, (int32_t)entry->key}))
            break;
    }
    cp_vector_sort(&stacks, cp_ranges_compare);

    const struct cp_source *source = clr->runtime.source;
    cp_os_threads *threads = &clr->runtime.snapshot->threads;
    int32_t highest = stacks.count ? stacks.items[stacks.count - 1].tid : 0;
    CP_FOR_EACH(thread, threads) {
        const struct known_stack *candidates[] = {
            cp_ranges_from(&stacks, thread->registers.value[source->cpu->sp]),
            cp_ranges_from(&stacks, thread->thread_pointer)};
        thread->namespace_tid = 0;
        for (size_t i = 0; i < CP_COUNT_OF(candidates) && !thread->namespace_tid; i++) {
            if (candidates[i] && runs_on(clr, thread, candidates[i]->range))
                thread->namespace_tid = candidates[i]->tid;
        }
        highest = thread->namespace_tid == highest ? 0 : highest;
    }
    /* The main thread's stack lies above all others. */
    if (highest && threads->items[0].tid == source->pid && !threads->items[0].namespace_tid)
        threads->items[0].namespace_tid = highest;
    cp_vector_deinit(&stacks);
}

cp_status cp_clr_core_capture(struct cp_clr *clr, struct clrpeek_error *error)
{
    note_lost_code(clr);
    expect_modules(clr);
    cp_status status = cp_clr_threads_capture(clr, error);
    if (!status && has_foreign_ids(clr))
        match_threads_by_stack(clr);
    return status;
}
