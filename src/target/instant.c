#include "target/instant.h"

#include <string.h>
#include <sys/mman.h>

#include "base/allocation.h"
#include "base/parallel.h"

enum {
    PAGE = CP_WATCHED_PAGE,
    HUGE_PAGE = 2 << 20,
    COPY_SIZE_MAX = 256 << 10,
    COPIES_PER_TASK = 64,
    BYTES_PER_WORKER = 1 << 20,
    WORKER_MAX = 8,
    DROPPED_MAX = 1 << 18,
    WANTED_MAX = 1 << 16,
};

static struct cp_process *process_of(const struct cp_instant *instant)
{
    return instant->pages.process;
}

/* ---- In the stop ---- */

static void free_room(struct cp_instant_room *room)
{
    if (room->bytes)
        munmap(room->bytes, room->size);
    *room = (struct cp_instant_room){0};
}

static bool make_room(struct cp_instant_room *room, size_t size)
{
    if (size <= room->size)
        return true;
    size = cp_align_up(size, size > HUGE_PAGE ? HUGE_PAGE : PAGE);
    void *bytes =
        room->bytes ? mremap(room->bytes, room->size, size, MREMAP_MAYMOVE)
                    : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, size, MADV_HUGEPAGE);
    *room = (struct cp_instant_room){bytes, size};
    return true;
}

bool cp_instant_prepare(struct cp_instant *instant, size_t size)
{
    if (!make_room(&instant->room, size))
        return false;
    /* This takes the page faults now. */
    for (size_t offset = 0; offset < size; offset += PAGE)
        instant->room.bytes[offset] = 0;
    return true;
}

struct copier {
    struct cp_instant *instant;
    CP_VECTOR(size_t) tasks; /* the first copy of each, and then the count of copies */
};

/* The copies of a task lie in a row in the room. One that fails is cut short. */
static void run_copies(void *context, size_t task)
{
    const struct copier *copier = context;
    struct cp_instant_copy *copies = copier->instant->copies.items;
    for (size_t first = copier->tasks.items[task], end = copier->tasks.items[task + 1];
         first < end;) {
        struct iovec pieces[COPIES_PER_TASK], buffer = {copies[first].bytes, 0};
        for (size_t i = first; i < end; i++) {
            pieces[i - first] =
                cp_process_piece(copies[i].range.start, cp_range_size(copies[i].range));
            buffer.iov_len += pieces[i - first].iov_len;
        }
        ssize_t result =
            cp_process_gather(process_of(copier->instant), buffer, pieces, end - first);
        size_t done = result < 0 ? 0 : (size_t)result;
        while (first < end && done >= cp_range_size(copies[first].range))
            done -= cp_range_size(copies[first++].range);
        if (first < end) {
            copies[first].range.end = copies[first].range.start + done;
            first++;
        }
    }
}

static bool plan_copies(struct copier *copier, const cp_range_set *pages,
                        const struct cp_instant_room *room)
{
    struct cp_instant *instant = copier->instant;
    size_t offset = 0, task_offset = 0, task_first = 0;
    CP_FOR_EACH(range, pages) {
        for (uint64_t start = range->start; start < range->end; start += COPY_SIZE_MAX) {
            size_t index = instant->copies.count;
            if (!offset || index - task_first == COPIES_PER_TASK ||
                offset - task_offset >= COPY_SIZE_MAX) {
                task_first = index;
                task_offset = offset;
                if (!cp_vector_push(&copier->tasks, index))
                    return false;
            }
            struct cp_instant_copy copy = {{start, cp_min(start + COPY_SIZE_MAX, range->end)},
                                           .bytes = room->bytes + offset};
            if (!cp_vector_push(&instant->copies, copy))
                return false;
            offset += cp_range_size(copy.range);
        }
    }
    return cp_vector_push(&copier->tasks, instant->copies.count);
}

static bool copy_pages(struct cp_instant *instant, const cp_range_set *pages,
                       struct cp_instant_room *room)
{
    uint64_t size = cp_range_set_bytes(pages);
    struct copier copier = {.instant = instant};
    bool is_planned = make_room(room, size) && plan_copies(&copier, pages, room);
    if (is_planned) {
        uint64_t workers = cp_min(cp_min(cp_usable_cpus(), WORKER_MAX), size / BYTES_PER_WORKER);
        cp_parallel_for((unsigned)workers, copier.tasks.count - 1, run_copies, &copier);
    }
    cp_vector_deinit(&copier.tasks);
    return is_planned;
}

bool cp_instant_take(struct cp_instant *instant, const cp_range_set *pages)
{
    return copy_pages(instant, pages, &instant->room);
}

void cp_instant_retain(struct cp_instant *instant)
{
    instant->is_retaining = true;
    process_of(instant)->source.instant = &instant->checked;
}

static cp_status read_and_retain(struct cp_instant *instant, uint64_t address, void *buffer,
                                 size_t size, size_t *done)
{
    cp_status status = cp_process_read(process_of(instant), address, buffer, size, done);
    if (!*done || cp_range_set_has(&instant->guarded, address))
        return status;
    struct cp_instant_copy copy = {{address, address + *done},
                                   .bytes = cp_arena_copy(&instant->retained, buffer, *done)};
    if (!copy.bytes || !cp_vector_push(&instant->copies, copy))
        cp_allocation_failed();
    return status;
}

static void sort_copies(struct cp_instant *instant)
{
    cp_vector_sort(&instant->copies, cp_ranges_compare);
    size_t kept = 0;
    uint64_t covered = 0;
    CP_FOR_EACH(copy, &instant->copies) {
        uint64_t start = cp_max(copy->range.start, covered);
        if (start >= copy->range.end)
            continue;
        covered = copy->range.end;
        instant->copies.items[kept++] = (struct cp_instant_copy){
            {start, covered}, copy->bytes + (start - copy->range.start), copy->is_late};
    }
    instant->copies.count = kept;
}

void cp_instant_install(struct cp_instant *instant, struct cp_snapshot *snapshot)
{
    instant->is_retaining = false;
    snapshot->source->instant = NULL;
    snapshot->instant = &instant->checked;
    sort_copies(instant);
}

/* Leaves the copy at `index` with its first run of pages that are alike, and appends the rest. */
static bool split_late_pages(struct cp_instant *instant, size_t index, struct cp_page_watch *hashes)
{
    struct cp_instant_copy whole = instant->copies.items[index];
    for (uint64_t page = whole.range.start; page < whole.range.end; page += PAGE) {
        uint8_t *bytes = whole.bytes + (page - whole.range.start);
        struct cp_instant_copy copy = {
            {page, page + PAGE}, bytes, !cp_page_watch_check(hashes, page, bytes)};
        if (page == whole.range.start)
            instant->copies.items[index] = copy;
        else if (copy.is_late == instant->copies.items[index].is_late)
            instant->copies.items[index].range.end = copy.range.end;
        else if (cp_vector_push(&instant->copies, copy))
            index = instant->copies.count - 1;
        else
            return false;
    }
    return true;
}

bool cp_instant_take_more(struct cp_instant *instant, const cp_range_set *pages,
                          struct cp_page_watch *hashes)
{
    size_t first = instant->copies.count;
    bool done = copy_pages(instant, pages, &instant->later_room);
    for (size_t i = first, end = instant->copies.count; done && hashes && i < end; i++)
        done = split_late_pages(instant, i, hashes);
    if (!done)
        instant->copies.count = first;
    sort_copies(instant);
    return done;
}

void cp_instant_remove(struct cp_instant *instant)
{
    instant->dropped.count = 0;
    instant->has_dropped_more = false;
    struct cp_source *source = &process_of(instant)->source;
    if (source->instant == &instant->checked)
        source->instant = NULL;
    instant->copies.count = instant->guarded.count = 0;
    instant->is_retaining = false;
    instant->loose = NULL;
    instant->loose_reads = 0;
    cp_arena_deinit(&instant->retained);
    free_room(&instant->later_room);
}

/* ---- After it ---- */

void cp_instant_drop(struct cp_instant *instant, uint64_t slot)
{
    pthread_mutex_lock(&instant->lock);
    instant->has_dropped_more |=
        instant->dropped.count >= DROPPED_MAX ||
        !cp_vector_push(&instant->dropped, (struct cp_range){slot, slot + CP_POINTER_SIZE});
    pthread_mutex_unlock(&instant->lock);
}

void cp_instant_want(struct cp_instant *instant, uint64_t address)
{
    uint64_t page = cp_align_down(address, PAGE);
    pthread_mutex_lock(&instant->lock);
    if (instant->wanted.count < WANTED_MAX &&
        !cp_range_set_add(&instant->wanted, (struct cp_range){page, page + PAGE}))
        cp_allocation_failed();
    pthread_mutex_unlock(&instant->lock);
}

/* Reads what lies in no copy. It may stop early without a failure. */
typedef cp_status live_reader(struct cp_instant *instant, uint64_t address, void *buffer,
                              size_t size, size_t *done, bool *is_sure);

/* Without `is_sure`, a late copy is a failure. */
static cp_status read_around_copies(struct cp_instant *instant, uint64_t address, void *buffer,
                                    size_t size, size_t *done, live_reader *read, bool *is_sure)
{
    cp_status status = CLRPEEK_OK;
    for (*done = 0; !status && *done < size;) {
        uint64_t at = address + *done;
        size_t count = size - *done;
        const struct cp_instant_copy *copy = cp_ranges_from(&instant->copies, at);
        if (copy && copy->range.start <= at) {
            if (copy->is_late && !is_sure) {
                cp_instant_want(instant, at);
                return CLRPEEK_CHANGED;
            }
            if (copy->is_late)
                *is_sure = false;
            count = cp_min(count, copy->range.end - at);
            memcpy((char *)buffer + *done, copy->bytes + (at - copy->range.start), count);
        } else {
            count = copy ? cp_min(count, copy->range.start - at) : count;
            status = read(instant, at, (char *)buffer + *done, count, &count, is_sure);
        }
        *done += count;
    }
    return status;
}

static cp_status read_as_it_is(struct cp_instant *instant, uint64_t address, void *buffer,
                               size_t size, size_t *done, CP_UNUSED bool *is_sure)
{
    return cp_process_read(process_of(instant), address, buffer, size, done);
}

static cp_status read_unchecked(struct cp_memory *memory, uint64_t address, void *buffer,
                                size_t size, size_t *done)
{
    struct cp_instant *instant = CP_CONTAINER_OF(memory, struct cp_instant, unchecked);
    bool is_sure;
    return read_around_copies(instant, address, buffer, size, done, read_as_it_is, &is_sure);
}

static cp_status read_and_check(struct cp_instant *instant, uint64_t address, void *buffer,
                                size_t size, size_t *done, bool *is_sure)
{
    cp_status status = cp_process_read(process_of(instant), address, buffer, size, done);
    for (size_t offset = 0; offset + PAGE <= *done; offset += PAGE)
        *is_sure &= cp_page_watch_check(&instant->pages, address + offset, (char *)buffer + offset);
    return status;
}

cp_status cp_instant_read_pages(struct cp_instant *instant, uint64_t address, void *buffer,
                                size_t size, size_t *done, bool *is_sure)
{
    return read_around_copies(instant, address, buffer, size, done, read_and_check, is_sure);
}

/* Up to the end of a few pages, or of the first that has changed. */
static cp_status read_guarded(struct cp_instant *instant, uint64_t address, void *buffer,
                              size_t size, size_t *done)
{
    enum {
        PAGES_PER_READ = 16
    };
    _Alignas(PAGE) uint8_t bytes[PAGES_PER_READ * PAGE];
    uint64_t start = cp_align_down(address, PAGE), skipped = address - start;
    size_t wanted = cp_align_up(skipped + cp_min(size, sizeof(bytes) - skipped), PAGE), read;
    cp_status status = cp_process_read(process_of(instant), start, bytes, wanted, &read);
    size_t good = 0;
    while (good + PAGE <= read && cp_page_watch_check(&instant->pages, start + good, bytes + good))
        good += PAGE;
    *done = good ? cp_min(size, good - skipped) : 0;
    memcpy(buffer, bytes + skipped, *done);
    if (good || status == CLRPEEK_GONE)
        return good ? CLRPEEK_OK : status;
    cp_instant_want(instant, address);
    return CLRPEEK_CHANGED;
}

static cp_status read_strictly(struct cp_instant *instant, uint64_t address, void *buffer,
                               size_t size, size_t *done, CP_UNUSED bool *is_sure)
{
    const struct cp_range *guarded = cp_ranges_from(&instant->guarded, address);
    if (!guarded || guarded->start > address) {
        size = guarded ? cp_min(size, guarded->start - address) : size;
        return cp_process_read(process_of(instant), address, buffer, size, done);
    }
    const struct cp_range *loose = instant->loose ? cp_ranges_from(instant->loose, address) : NULL;
    if (!loose || loose->start > address)
        return read_guarded(instant, address, buffer, cp_min(size, guarded->end - address), done);
    instant->loose_reads++;
    return cp_process_read(process_of(instant), address, buffer, cp_min(size, loose->end - address),
                           done);
}

static cp_status read_checked(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                              size_t *done)
{
    struct cp_instant *instant = CP_CONTAINER_OF(memory, struct cp_instant, checked);
    if (instant->is_retaining)
        return read_and_retain(instant, address, buffer, size, done);
    return read_around_copies(instant, address, buffer, size, done, read_strictly, NULL);
}

bool cp_instant_has_copied(const struct cp_instant *instant, uint64_t address)
{
    const struct cp_instant_copy *copy = cp_ranges_from(&instant->copies, address);
    const struct cp_instant_room *later = &instant->later_room;
    return copy && copy->range.start <= address &&
           (uintptr_t)copy->bytes - (uintptr_t)later->bytes >= later->size;
}

bool cp_instant_is_late(const struct cp_instant *instant, uint64_t address)
{
    const struct cp_instant_copy *copy = cp_ranges_from(&instant->copies, address);
    return copy && copy->range.start <= address && copy->is_late;
}

bool cp_instant_trusts(const struct cp_instant *instant, uint64_t address)
{
    const struct cp_instant_copy *copy = cp_ranges_from(&instant->copies, address);
    if (copy && copy->range.start <= address)
        return !copy->is_late;
    return cp_page_watch_trusts(&instant->pages, address);
}

void cp_instant_init(struct cp_instant *instant, struct cp_source *source,
                     const struct cp_watch *terms)
{
    *instant = (struct cp_instant){
        .unchecked = {read_unchecked},
        .checked = {read_checked},
        .pages = {cp_process_of(source), terms, .key = cp_page_key_make()},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

void cp_instant_deinit(struct cp_instant *instant)
{
    cp_instant_remove(instant);
    free_room(&instant->room);
    cp_page_watch_clear(&instant->pages);
    cp_vector_deinit(&instant->copies);
    cp_vector_deinit(&instant->guarded);
    cp_vector_deinit(&instant->wanted);
    cp_vector_deinit(&instant->dropped);
    pthread_mutex_destroy(&instant->lock);
}
