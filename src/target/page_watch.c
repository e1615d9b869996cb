#include "target/page_watch.h"

#include <stdatomic.h>
#include <string.h>

#include "base/parallel.h"

enum {
    RESTLESS = 1 << 0,
    CHANGED = 1 << 1,
    HASHED = 1 << 2,
    GLIMPSED = 1 << 3, /* its hash ignores nothing, and confirms nothing */

    PAGES_PER_READ = 32,
    PAGES_PER_TASK = 512,
    TASKS_PER_POLL = 64,
    WORKER_MAX = 8,
};

static const size_t NO_PAGE = SIZE_MAX;

struct pass {
    const struct cp_page_watch *former;
    struct cp_page_watch *fresh;
    bool rehashes;
    size_t page_count, first_task;
};

static struct cp_page_watch empty_like(const struct cp_page_watch *watch)
{
    return (struct cp_page_watch){watch->process, watch->terms, watch->key,
                                  .ignored = watch->ignored};
}

void cp_page_watch_clear(struct cp_page_watch *watch)
{
    cp_vector_deinit(&watch->runs);
    free(watch->hashes);
    free(watch->states);
    *watch = empty_like(watch);
}

static size_t index_of(const struct cp_page_watch *watch, uint64_t address)
{
    const struct cp_watched_run *run = cp_ranges_from(&watch->runs, address);
    if (!run || run->range.start > address)
        return NO_PAGE;
    return run->first + (address - run->range.start) / CP_WATCHED_PAGE;
}

static uint64_t hash_of(const struct cp_page_watch *watch, uint64_t page, const uint8_t *bytes)
{
    const cp_range_set *ignored = watch->ignored;
    const struct cp_range *range = ignored ? cp_ranges_from(ignored, page) : NULL;
    uint64_t end = page + CP_WATCHED_PAGE;
    if (!range || range->start >= end)
        return cp_page_hash(bytes, CP_WATCHED_PAGE, &watch->key);
    uint8_t kept[CP_WATCHED_PAGE];
    memcpy(kept, bytes, sizeof(kept));
    for (; range < ignored->items + ignored->count && range->start < end; range++) {
        uint64_t start = cp_max(range->start, page);
        memset(kept + (start - page), 0, cp_min(range->end, end) - start);
    }
    return cp_page_hash(kept, sizeof(kept), &watch->key);
}

/* The pages lie in a row. One that cannot be read gets no hash. */
static void hash_pages(const struct pass *pass, size_t index, uint64_t address, size_t count)
{
    const struct cp_page_watch *former = pass->former;
    struct cp_page_watch *fresh = pass->fresh;
    _Alignas(CP_WATCHED_PAGE) uint8_t bytes[PAGES_PER_READ][CP_WATCHED_PAGE];
    size_t done = 0;
    bool has_read = false;
    for (size_t i = 0; i < count; i++, index++) {
        uint64_t page = address + i * CP_WATCHED_PAGE;
        size_t known = index_of(former, page);
        uint8_t state = known == NO_PAGE ? 0 : former->states[known];
        uint8_t restless = state & (RESTLESS | CHANGED) ? RESTLESS : 0;
        uint8_t kind = state & (HASHED | GLIMPSED);
        if (kind && !pass->rehashes) {
            fresh->hashes[index] = former->hashes[known];
            fresh->states[index] = kind | restless;
            continue;
        }
        if (!has_read)
            cp_process_read(fresh->process, address, bytes, count * CP_WATCHED_PAGE, &done);
        has_read = true;
        if (i >= done / CP_WATCHED_PAGE)
            continue;
        uint64_t hash = hash_of(fresh, page, bytes[i]);
        fresh->hashes[index] = hash;
        if (kind == GLIMPSED && hash != former->hashes[known])
            hash = cp_page_hash(bytes[i], CP_WATCHED_PAGE, &fresh->key);
        fresh->states[index] =
            HASHED | (kind && hash != former->hashes[known] ? RESTLESS : restless);
    }
}

static const struct cp_watched_run *run_with_page(const struct cp_page_watch *watch, size_t index)
{
    size_t low = 0;
    for (size_t high = watch->runs.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(watch->runs.items[middle].first <= index ? &low : &high) = middle;
    }
    return &watch->runs.items[low];
}

static void run_task(void *context, size_t task)
{
    const struct pass *pass = context;
    size_t index = (pass->first_task + task) * PAGES_PER_TASK;
    for (size_t end = cp_min(index + PAGES_PER_TASK, pass->page_count); index < end;) {
        const struct cp_watched_run *run = run_with_page(pass->fresh, index);
        uint64_t address = run->range.start + (index - run->first) * CP_WATCHED_PAGE;
        size_t count = cp_min(cp_min(end - index, PAGES_PER_READ),
                              (run->range.end - address) / CP_WATCHED_PAGE);
        hash_pages(pass, index, address, count);
        index += count;
    }
}

static bool lay_out(struct cp_page_watch *watch, const cp_range_set *pages, size_t *page_count)
{
    CP_FOR_EACH(range, pages) {
        if (!cp_vector_push(&watch->runs, (struct cp_watched_run){*range, *page_count}))
            return false;
        *page_count += cp_range_size(*range) / CP_WATCHED_PAGE;
    }
    watch->hashes = calloc(*page_count + 1, sizeof(*watch->hashes));
    watch->states = calloc(*page_count + 1, sizeof(*watch->states));
    return watch->hashes && watch->states;
}

static cp_status run_pass(struct pass *pass, const cp_range_set *pages, struct clrpeek_error *error)
{
    struct cp_page_watch *fresh = pass->fresh;
    if (!lay_out(fresh, pages, &pass->page_count))
        return cp_fail_no_memory(error);

    size_t task_count = (pass->page_count + PAGES_PER_TASK - 1) / PAGES_PER_TASK;
    unsigned workers = (unsigned)cp_min(cp_usable_cpus(), WORKER_MAX);
    cp_status status = CLRPEEK_OK;
    for (; !status && pass->first_task < task_count; pass->first_task += TASKS_PER_POLL) {
        cp_parallel_for(workers, cp_min(TASKS_PER_POLL, task_count - pass->first_task), run_task,
                        pass);
        status = cp_watch_report(fresh->terms, "finding what changes", pass->first_task, task_count,
                                 error);
    }
    return status;
}

cp_status cp_page_watch_set(struct cp_page_watch *watch, const cp_range_set *pages, bool rehashes,
                            struct clrpeek_error *error)
{
    struct cp_page_watch fresh = empty_like(watch);
    struct pass pass = {watch, &fresh, .rehashes = rehashes};
    cp_status status = run_pass(&pass, pages, error);
    cp_page_watch_clear(status ? &fresh : watch);
    if (!status)
        *watch = fresh;
    return status;
}

bool cp_page_watch_expect(struct cp_page_watch *watch, const cp_range_set *pages)
{
    struct cp_page_watch fresh = empty_like(watch);
    bool is_laid_out = lay_out(&fresh, pages, &(size_t){0});
    cp_page_watch_clear(is_laid_out ? watch : &fresh);
    if (is_laid_out)
        *watch = fresh;
    return is_laid_out;
}

void cp_page_watch_glimpse(struct cp_page_watch *watch, uint64_t page, struct cp_span bytes)
{
    for (size_t offset = 0; offset + CP_WATCHED_PAGE <= bytes.size; offset += CP_WATCHED_PAGE) {
        size_t index = index_of(watch, page + offset);
        if (index == NO_PAGE || watch->states[index])
            continue;
        watch->hashes[index] = cp_page_hash(bytes.data + offset, CP_WATCHED_PAGE, &watch->key);
        watch->states[index] = GLIMPSED;
    }
}

static void change_states(struct cp_page_watch *watch, const cp_range_set *ranges, uint8_t kept,
                          uint8_t added)
{
    CP_FOR_EACH(range, ranges) {
        for (uint64_t page = cp_align_down(range->start, CP_WATCHED_PAGE); page < range->end;
             page += CP_WATCHED_PAGE) {
            size_t index = index_of(watch, page);
            if (index != NO_PAGE)
                watch->states[index] = (watch->states[index] & kept) | added;
        }
    }
}

void cp_page_watch_forget(struct cp_page_watch *watch, const cp_range_set *ranges)
{
    change_states(watch, ranges, RESTLESS | CHANGED, 0);
}

void cp_page_watch_suspect(struct cp_page_watch *watch, const cp_range_set *ranges)
{
    change_states(watch, ranges, UINT8_MAX, RESTLESS);
}

bool cp_page_watch_list_restless(const struct cp_page_watch *watch, cp_range_set *pages)
{
    CP_FOR_EACH(run, &watch->runs) {
        size_t index = run->first;
        for (uint64_t page = run->range.start; page < run->range.end; page += CP_WATCHED_PAGE) {
            if (watch->states[index++] & (RESTLESS | CHANGED) &&
                !cp_range_set_add(pages, (struct cp_range){page, page + CP_WATCHED_PAGE}))
                return false;
        }
    }
    return true;
}

bool cp_page_watch_check(struct cp_page_watch *watch, uint64_t page, const void *bytes)
{
    size_t index = index_of(watch, page);
    if (index == NO_PAGE)
        return false;
    if (watch->states[index] & HASHED && hash_of(watch, page, bytes) == watch->hashes[index])
        return true;
    if (!(atomic_fetch_or(&watch->states[index], CHANGED) & CHANGED))
        watch->changed_count++;
    return false;
}

bool cp_page_watch_trusts(const struct cp_page_watch *watch, uint64_t address)
{
    size_t index = index_of(watch, address);
    return index != NO_PAGE && (watch->states[index] & (HASHED | CHANGED)) == HASHED;
}
