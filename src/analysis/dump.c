#include "analysis/dump.h"

#include "runtime/heap.h"
#include "runtime/values.h"
#include "target/ranges.h"

enum {
    FIELD_MAX = 32,       /* words at the start of a thread or an exception */
    REFERENT_SIZE = 2048, /* kept of a name, a message or a trace */
};

struct selection {
    struct cp_heap *heap;
    uint64_t page_size;
    cp_range_list kept;
    bool out_of_memory;
};

static void keep(struct selection *selection, uint64_t object, uint64_t size)
{
    /* An object's header comes before its address. */
    struct cp_range pages = {cp_align_down(object - CP_POINTER_SIZE, selection->page_size),
                             cp_align_up(object + size, selection->page_size)};
    selection->out_of_memory |= !cp_vector_push(&selection->kept, pages);
}

/* Whatever looks like a reference is taken for one; a mistake costs only a page. */
static void keep_with_referents(struct selection *selection, uint64_t object)
{
    const struct cp_heap_range *home = cp_heap_range_at(selection->heap, object);
    if (!home)
        return;
    uint64_t words[FIELD_MAX];
    size_t size = cp_min(sizeof(words), home->range.end - object);
    struct cp_reader reader = cp_reader_over(&selection->heap->runtime->source->memory);
    cp_read_bytes(&reader, object, words, size);
    keep(selection, object, size);
    for (size_t i = 0; i < size / sizeof(*words); i++) {
        if (cp_heap_range_at(selection->heap, words[i]))
            keep(selection, words[i], REFERENT_SIZE);
    }
}

static void keep_for_thread(struct selection *selection, const struct cp_os_thread *thread)
{
    struct cp_runtime *runtime = selection->heap->runtime;
    keep_with_referents(selection, runtime->backend->values->thread_object(runtime, thread));
    struct clrpeek_thread record = {.tid = thread->tid};
    runtime->backend->describe_thread(runtime, thread, &record);
    for (const struct clrpeek_exception *each = record.exception; each; each = each->inner)
        keep_with_referents(selection, each->object);
}

/* Both lists are sorted by their starts; the kept ranges may overlap. */
static bool subtract_kept(const struct selection *selection, cp_range_list *left_out)
{
    const struct cp_range *kept = selection->kept.items;
    size_t next = 0;
    uint64_t done = 0;
    CP_FOR_EACH(reserved, &selection->heap->reserved) {
        uint64_t end = cp_align_down(reserved->end, selection->page_size);
        done = cp_max(done, cp_align_up(reserved->start, selection->page_size));
        while (done < end) {
            bool meets_kept = next < selection->kept.count && kept[next].start < end;
            struct cp_range part = {done, meets_kept ? kept[next].start : end};
            if (part.start < part.end && !cp_vector_push(left_out, part))
                return false;
            done = meets_kept ? cp_max(done, kept[next++].end) : end;
        }
    }
    return true;
}

static cp_status list_heap(struct cp_runtime *runtime, cp_range_list *left_out,
                           struct clrpeek_error *error)
{
    struct selection selection = {.page_size = (uint64_t)getpagesize()};
    struct clrpeek_error cause;
    cp_status status = cp_heap_get(runtime, &selection.heap, &cause);
    if (status)
        return cp_fail(error, status, "cannot leave the heap out, so write a whole core: %s",
                       cause.message);
    CP_FOR_EACH(thread, &runtime->snapshot->threads)
        keep_for_thread(&selection, thread);
    cp_vector_sort(&selection.kept, cp_ranges_compare);
    bool done = !selection.out_of_memory && subtract_kept(&selection, left_out);
    cp_vector_deinit(&selection.kept);
    return done ? CLRPEEK_OK : cp_fail_no_memory(error);
}

const struct cp_heap *cp_dump_peek_at_heap(struct cp_runtime *runtime)
{
    struct cp_notes unheard = {0}, *notes = runtime->notes;
    struct cp_heap *heap;
    runtime->notes = &unheard;
    cp_status status = cp_heap_get(runtime, &heap, NULL);
    runtime->notes = notes;
    cp_notes_deinit(&unheard);
    return status ? NULL : heap;
}

cp_status cp_dump_choose_content(struct cp_runtime *runtime, struct cp_usage_bookmark *bookmark,
                                 struct cp_dump_content *content, struct clrpeek_error *error)
{
    struct cp_source *source = runtime->source;
    cp_status status =
        content->whole_modules ? CLRPEEK_OK : list_heap(runtime, &content->left_out, error);
    if (status)
        return status;

    /* Only with the process stopped can no mark be made between this and the copy. */
    const struct cp_heap *heap = bookmark ? cp_dump_peek_at_heap(runtime) : NULL;
    if (!heap || !cp_usage_read_around(source, bookmark, &content->mappings) ||
        !cp_dump_needs_no_unseen_marks(heap, content)) {
        content->mappings.count = 0;
        status = cp_usage_read_mappings(source, &content->mappings, error);
    }
    return status || content->includes_dont_dump
               ? status
               : cp_dump_clear_collector_marks(runtime, &content->mappings, error);
}
