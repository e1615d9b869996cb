#include "target/stack_copy.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "target/procfs.h"
#include "target/ranges.h"
#include "target/sleeper.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    USUAL_STACK = 12 * KIB,
    USUAL_MAIN_STACK = 64 * KIB,
    STACK_MAX = 64 * MIB,
    /* Nothing marks the top of a signal stack or a coroutine's, which may lie in a large heap. */
    SIDE_STACK_MAX = MIB,
    PIECES_PER_CALL = 256,
    PAGEMAP_BATCH = 512,
};

static const uint64_t PAGE_PRESENT_OR_SWAPPED = UINT64_C(3) << 62;

struct plan {
    struct cp_stack_copy *copy;
    struct cp_process *process;
    const cp_regions *regions;
    cp_regions fresh_regions;
    bool out_of_memory;
};

static bool make_room(struct cp_stack_copy *copy, size_t size)
{
    if (size <= copy->capacity)
        return true;
    void *bytes = copy->bytes ? mremap(copy->bytes, copy->capacity, size, MREMAP_MAYMOVE)
                              : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    copy->bytes = bytes;
    copy->capacity = size;
    return true;
}

bool cp_stack_copy_prepare(struct cp_stack_copy *copy, size_t thread_count)
{
    return cp_vector_reserve(&copy->runs, thread_count) &&
           make_room(copy, USUAL_MAIN_STACK + thread_count * USUAL_STACK);
}

static void add_run(struct plan *plan, struct cp_range range)
{
    if (range.start < range.end &&
        !cp_vector_push(&plan->copy->runs, (struct cp_stack_run){.range = range}))
        plan->out_of_memory = true;
}

/* Reading a page that was never touched would make the kernel map it. */
static bool add_touched_pages(struct plan *plan, struct cp_range range)
{
    CP_AUTO_CLOSE int pagemap = cp_proc_open(plan->process->agent, "pagemap", O_RDONLY);
    uint64_t page_size = (uint64_t)getpagesize(), entries[PAGEMAP_BATCH];
    uint64_t page = range.start / page_size, end = (range.end + page_size - 1) / page_size;
    while (page < end) {
        ssize_t size = pread(pagemap, entries, cp_min(end - page, PAGEMAP_BATCH) * sizeof(*entries),
                             (off_t)(page * sizeof(*entries)));
        if (size < (ssize_t)sizeof(*entries))
            return false;
        for (size_t i = 0; i < (size_t)size / sizeof(*entries); i++, page++) {
            if (entries[i] & PAGE_PRESENT_OR_SWAPPED)
                add_run(plan, (struct cp_range){cp_max(page * page_size, range.start),
                                                cp_min((page + 1) * page_size, range.end)});
        }
    }
    return true;
}

/* The stack that the thread was given, or an empty range. Both glibc and musl put a thread's
 * control block at the top of its stack, except for the main thread. */
static struct cp_range home_stack(const struct plan *plan, struct cp_os_thread *thread)
{
    if (thread->tid == plan->process->source.pid) {
        for (size_t i = plan->regions->count; i-- > 0;) {
            const struct cp_region *region = &plan->regions->items[i];
            if (region->path && strcmp(region->path, "[stack]") == 0)
                return region->range;
        }
    }
    uint64_t sp = thread->registers.value[plan->process->source.cpu->sp];
    uint64_t top = thread->thread_pointer ?: cp_thread_stack_top(thread->tid);
    thread->is_top_unknown = !top;
    const struct cp_region *region = cp_regions_find(plan->regions, top ? top : sp);
    if (!region || !(region->flags & CP_REGION_WRITE))
        return (struct cp_range){0};
    return (struct cp_range){region->range.start, top ? top : region->range.end};
}

static void plan_side_stack(struct plan *plan, struct cp_os_thread *thread, struct cp_range home)
{
    const struct cp_cpu *cpu = plan->process->source.cpu;
    uint64_t sp = thread->registers.value[cpu->sp];
    const struct cp_region *region = cp_regions_find(plan->regions, sp);
    /* After an overflow, sp is in the guard page, and all that matters is at home. */
    bool whole =
        !region || !(region->flags & CP_REGION_READ) ||
        add_touched_pages(plan, (struct cp_range){cp_max(sp - cpu->red_zone, region->range.start),
                                                  cp_min(sp + SIDE_STACK_MAX, region->range.end)});
    home.start = home.end - cp_min(cp_range_size(home), STACK_MAX);
    if (!(add_touched_pages(plan, home) && whole) && !thread->problem)
        thread->problem =
            "it runs on a second stack, which could not be copied while it was stopped";
}

static void plan_thread(struct plan *plan, struct cp_os_thread *thread)
{
    const struct cp_cpu *cpu = plan->process->source.cpu;
    uint64_t sp = thread->registers.value[cpu->sp];
    struct cp_range home = home_stack(plan, thread);
    /* The stack may be newer than the mappings that were read before the pause. */
    if (!cp_range_contains(home, sp) && plan->regions != &plan->fresh_regions &&
        !cp_process_read_maps(plan->process, &plan->fresh_regions, NULL)) {
        plan->regions = &plan->fresh_regions;
        home = home_stack(plan, thread);
    }
    if (!cp_range_contains(home, sp)) {
        if (thread->is_left_asleep)
            thread->problem = "it sleeps on a second stack";
        else
            plan_side_stack(plan, thread, home);
        return;
    }
    /* The mapping may go on into other memory. */
    if (thread->is_left_asleep && thread->is_top_unknown && home.end - sp > SIDE_STACK_MAX) {
        home = (struct cp_range){sp, sp + cp_min(home.end - sp, STACK_MAX)};
        if (!add_touched_pages(plan, home))
            thread->problem = "the top of its stack is unknown";
        return;
    }
    if (home.end - sp > STACK_MAX) {
        home.end = sp + STACK_MAX;
        if (!thread->problem)
            thread->problem = "only the innermost 64 MiB of its stack were copied";
    }
    add_run(plan, (struct cp_range){cp_max(sp - cpu->red_zone, home.start), home.end});
}

/* Sorts and joins the runs, and gives their total size. */
static size_t lay_out(struct cp_stack_copy *copy)
{
    cp_vector_sort(&copy->runs, cp_ranges_compare);
    size_t kept = 0, total = 0;
    CP_FOR_EACH(run, &copy->runs) {
        struct cp_range *last = kept ? &copy->runs.items[kept - 1].range : NULL;
        if (last && run->range.start <= last->end)
            last->end = cp_max(last->end, run->range.end);
        else
            copy->runs.items[kept++] = *run;
    }
    copy->runs.count = kept;
    CP_FOR_EACH(run, &copy->runs) {
        run->offset = total;
        total += cp_range_size(run->range);
    }
    return total;
}

/* Copies from run `first` on, and gives the next run to copy. One that fails is cut short. */
static size_t copy_batch(struct cp_stack_copy *copy, struct cp_process *process, size_t first)
{
    struct cp_stack_run *runs = copy->runs.items + first;
    struct iovec pieces[PIECES_PER_CALL], buffer = {copy->bytes + runs->offset, 0};
    size_t count = 0;
    do {
        pieces[count] = cp_process_piece(runs[count].range.start, cp_range_size(runs[count].range));
        buffer.iov_len += pieces[count++].iov_len;
    } while (count < cp_min(copy->runs.count - first, PIECES_PER_CALL) &&
             buffer.iov_len < STACK_MAX);
    ssize_t result = cp_process_gather(process, buffer, pieces, count);
    size_t done = result < 0 ? 0 : (size_t)result;
    for (size_t i = 0; i < count; done -= pieces[i++].iov_len) {
        if (done < pieces[i].iov_len) {
            runs[i].range.end = runs[i].range.start + done;
            return first + i + 1;
        }
    }
    return first + count;
}

cp_status cp_stack_copy_take(struct cp_stack_copy *copy, struct cp_process *process,
                             cp_os_threads *threads, struct clrpeek_error *error)
{
    unsigned sp = process->source.cpu->sp;
    struct plan plan = {.copy = copy, .process = process, .regions = &process->source.regions};
    CP_FOR_EACH(thread, threads) {
        if (cp_register_known(&thread->registers, sp))
            plan_thread(&plan, thread);
    }
    cp_vector_deinit(&plan.fresh_regions);
    copy->size = lay_out(copy);
    if (plan.out_of_memory || !make_room(copy, copy->size))
        return cp_fail_no_memory(error);
    for (size_t next = 0; next < copy->runs.count;)
        next = copy_batch(copy, process, next);

    CP_FOR_EACH(thread, threads) {
        uint64_t top = thread->registers.value[sp];
        const struct cp_stack_run *run = cp_ranges_from(&copy->runs, top);
        if (!thread->problem && (!run || run->range.start > top + SIDE_STACK_MAX))
            thread->problem = "its stack could not be read";
    }
    return CLRPEEK_OK;
}

bool cp_stack_copy_absorb(struct cp_stack_copy *copy, struct cp_stack_copy *from)
{
    size_t size = copy->size + from->size;
    if (size > copy->capacity && !make_room(copy, size + size / 2))
        return false;
    CP_FOR_EACH(run, &from->runs) {
        if (!cp_vector_push(&copy->runs,
                            (struct cp_stack_run){run->range, copy->size + run->offset}))
            return false;
    }
    if (from->size)
        memcpy(copy->bytes + copy->size, from->bytes, from->size);
    copy->size = size;
    from->runs.count = from->size = 0;
    return true;
}

/* A second stack is copied with what lies above it, which may be the stack of another thread. */
void cp_stack_copy_sort(struct cp_stack_copy *copy)
{
    cp_vector_sort(&copy->runs, cp_ranges_compare);
    struct cp_stack_run *runs = copy->runs.items;
    for (size_t i = 1; i < copy->runs.count; i++)
        runs[i - 1].range.end = cp_min(runs[i - 1].range.end, runs[i].range.start);
}

void cp_stack_copy_deinit(struct cp_stack_copy *copy)
{
    cp_vector_deinit(&copy->runs);
    if (copy->bytes)
        munmap(copy->bytes, copy->capacity);
}
