#include "target/dump/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "target/process.h"
#include "target/procfs.h"
#include "target/ranges.h"

/* PAGEMAP_SCAN, as in the kernel's include/uapi/linux/fs.h. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, all_of, any_of, reported;
};

struct scan_region {
    struct cp_range range;
    uint64_t categories;
};

#define SCAN _IOWR('f', 16, struct scan_request)

enum {
    SCAN_PRESENT = 1 << 3,
    SCAN_SWAPPED = 1 << 4,
    REGIONS_PER_SCAN = 256,

    READS_PER_POLL = 256,

    /* Counting pays only in a mapping that is this large, and this empty. */
    SPARSE_SIZE = 256 << 20,
    SPARSE_RATIO = 8,
};

cp_status cp_pages_begin(struct cp_pages *pages, struct clrpeek_error *error)
{
    cp_vector_deinit(&pages->found_before);
    pages->found_before = pages->found;
    pages->found = (cp_page_runs){0};
    pages->counted.count = 0;

    int32_t pid = pages->source->pid;
    cp_close_variable(&pages->fd);
    pages->fd = cp_proc_open(cp_process_of(pages->source)->agent, "pagemap", O_RDONLY);
    if (pages->fd < 0 && errno == EACCES)
        return cp_fail(error, CLRPEEK_PERMISSION,
                       "only its owner may read which pages process %d uses; run as that user, or "
                       "with CAP_DAC_READ_SEARCH too",
                       pid);
    return pages->fd < 0 ? cp_fail_errno(error, "cannot read which pages process %d uses", pid)
                         : CLRPEEK_OK;
}

static cp_status poll_at_times(struct cp_pages *pages, struct clrpeek_error *error)
{
    return ++pages->reads % READS_PER_POLL ? CLRPEEK_OK : pages->poll(pages->context, error);
}

cp_status cp_pages_read(struct cp_pages *pages, uint64_t address, size_t count, uint64_t *entries,
                        struct clrpeek_error *error)
{
    size_t size = count * sizeof(*entries);
    off_t offset = (off_t)(address / (uint64_t)getpagesize() * sizeof(*entries));
    ssize_t done = pread(pages->fd, entries, size, offset);
    if (done < 0)
        return cp_fail_errno(error, "cannot read which pages the process uses");
    if ((size_t)done != size)
        return cp_process_fail_gone(cp_process_of(pages->source), error);
    return poll_at_times(pages, error);
}

cp_status cp_pages_scan(struct cp_pages *pages, struct cp_range range, cp_page_runs *runs,
                        struct clrpeek_error *error)
{
    struct cp_range rest = range;
    runs->count = 0;
    cp_status status = CLRPEEK_OK;
    while (rest.start < rest.end && !status && !pages->lacks_scan) {
        struct scan_region regions[REGIONS_PER_SCAN];
        struct scan_request request = {
            .size = sizeof(request),
            .start = rest.start,
            .end = rest.end,
            .regions = (uintptr_t)regions,
            .region_count = REGIONS_PER_SCAN,
            .any_of = SCAN_PRESENT | SCAN_SWAPPED,
            .reported = SCAN_PRESENT,
        };
        int count = ioctl(pages->fd, SCAN, &request);
        pages->lacks_scan = count < 0 || request.walk_end <= rest.start;
        if (pages->lacks_scan) {
            runs->count = 0;
            break;
        }
        for (int i = 0; i < count; i++) {
            struct cp_page_run run = {{cp_max(regions[i].range.start, rest.start),
                                       cp_min(regions[i].range.end, rest.end)},
                                      regions[i].categories & SCAN_PRESENT};
            if (!cp_vector_push(runs, run))
                return cp_fail_no_memory(error);
            rest.start = run.range.end;
        }
        rest.start = cp_max(rest.start, request.walk_end);
        status = poll_at_times(pages, error);
    }
    return status;
}

/* The search of one mapping, by batches of entries that lie at the same places in every search. */
struct tally {
    struct cp_pages *pages;
    const struct cp_mapping_usage *mapping;
    cp_page_runs *runs;
    uint64_t batch_size;
    uint64_t missing; /* bytes that smaps counts and that are not found yet */
};

/* Only a page that smaps is sure to have counted brings the end nearer. The page of zeros is not
 * counted, and cannot be told from one that is shared with a child. */
static bool is_counted(uint64_t entry, const struct cp_mapping_usage *mapping)
{
    if (entry & CP_PAGE_PRESENT)
        return entry & CP_PAGE_EXCLUSIVE;
    return (entry & CP_PAGE_SWAPPED) && !(entry & CP_PAGE_IS_GUARD) && mapping->swapped;
}

static cp_status count_batch(struct tally *tally, uint64_t start, struct clrpeek_error *error)
{
    struct cp_range whole = tally->mapping->range;
    struct cp_page_run batch = {
        .range = {cp_max(start, whole.start), cp_min(start + tally->batch_size, whole.end)}};
    uint64_t entries[CP_PAGE_ENTRIES_MAX], page_size = (uint64_t)getpagesize(), any = 0;
    size_t count = cp_range_size(batch.range) / page_size;
    cp_status status = cp_pages_read(tally->pages, batch.range.start, count, entries, error);
    if (status)
        return status;
    for (size_t i = 0; i < count; i++)
        any |= entries[i];
    if (!(any & (CP_PAGE_PRESENT | CP_PAGE_SWAPPED)))
        return CLRPEEK_OK;
    for (size_t i = 0; i < count; i++)
        tally->missing -= is_counted(entries[i], tally->mapping) && tally->missing ? page_size : 0;
    return cp_vector_push(tally->runs, batch) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

static bool had_pages(const struct tally *tally, uint64_t start)
{
    const struct cp_page_run *run = cp_ranges_from(&tally->pages->found_before, start);
    return run && run->range.start < start + tally->batch_size;
}

static cp_status search_by_count(struct tally *tally, struct clrpeek_error *error)
{
    const cp_page_runs *before = &tally->pages->found_before;
    struct cp_range whole = tally->mapping->range;
    uint64_t size = tally->batch_size, first = cp_align_down(whole.start, size);
    cp_status status = CLRPEEK_OK;
    for (uint64_t at = first; tally->missing && !status; at += size) {
        const struct cp_page_run *run = cp_ranges_from(before, at);
        if (!run || (at = cp_align_down(run->range.start, size)) >= whole.end)
            break;
        status = count_batch(tally, at, error);
    }
    /* Then from both ends, since most mappings fill from one of them. */
    uint64_t low = first, high = cp_align_up(whole.end, size);
    for (bool from_below = true; low < high && tally->missing && !status; from_below ^= true) {
        uint64_t at = from_below ? (low += size) - size : (high -= size);
        if (!had_pages(tally, at))
            status = count_batch(tally, at, error);
    }
    cp_vector_sort(tally->runs, cp_ranges_compare);
    return status;
}

static cp_status find_by_count(struct cp_pages *pages, const struct cp_mapping_usage *mapping,
                               cp_page_runs *runs, struct clrpeek_error *error)
{
    struct tally tally = {pages, mapping, runs, CP_PAGE_ENTRIES_MAX * (uint64_t)getpagesize(),
                          mapping->resident + mapping->swapped};
    if (!tally.missing)
        return CLRPEEK_OK;
    cp_status status = search_by_count(&tally, error);
    bool is_kept = tally.missing || cp_vector_push(&pages->counted, *mapping);
    CP_FOR_EACH(run, runs)
        is_kept = is_kept && cp_vector_push(&pages->found, *run);
    return status || is_kept ? status : cp_fail_no_memory(error);
}

static bool is_worth_counting(const struct cp_mapping_usage *mapping, struct cp_range range)
{
    /* A handler may supply the page of zeros, and then it matters where. */
    const unsigned doubts = CP_MAPPING_UNCOUNTED | CP_MAPPING_UNSEEN | CP_MAPPING_USERFAULT;
    if (!mapping || (mapping->flags & doubts) || mapping->range.start != range.start ||
        mapping->range.end != range.end)
        return false;
    uint64_t used = mapping->resident + mapping->swapped, size = cp_range_size(range);
    return !used || (size >= SPARSE_SIZE && size / SPARSE_RATIO >= used);
}

cp_status cp_pages_find(struct cp_pages *pages, struct cp_range range,
                        const struct cp_mapping_usage *mapping, cp_page_runs *runs,
                        struct clrpeek_error *error)
{
    cp_status status = cp_pages_scan(pages, range, runs, error);
    if (!pages->lacks_scan)
        return status;
    if (!pages->distrusts_counts && is_worth_counting(mapping, range))
        return find_by_count(pages, mapping, runs, error);
    return cp_vector_push(runs, (struct cp_page_run){.range = range}) ? CLRPEEK_OK
                                                                      : cp_fail_no_memory(error);
}

cp_status cp_pages_confirm(struct cp_pages *pages, struct clrpeek_error *error)
{
    cp_mapping_usages now = {0};
    cp_status status =
        pages->counted.count ? cp_usage_read_mappings(pages->source, &now, error) : CLRPEEK_OK;
    CP_FOR_EACH(then, &pages->counted) {
        const struct cp_mapping_usage *same = cp_ranges_from(&now, then->range.start);
        pages->distrusts_counts |=
            !same || same->resident + same->swapped != then->resident + then->swapped;
    }
    cp_vector_deinit(&now);
    /* A scan of a process that has died finds nothing, and does not fail. */
    uint64_t entry;
    return status ? status : cp_pages_read(pages, 0, 1, &entry, error);
}

void cp_pages_deinit(struct cp_pages *pages)
{
    cp_close_variable(&pages->fd);
    cp_vector_deinit(&pages->found);
    cp_vector_deinit(&pages->found_before);
    cp_vector_deinit(&pages->counted);
}
