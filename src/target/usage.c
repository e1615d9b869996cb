#include "target/usage.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/ranges.h"

enum {
    KIBIBYTE = 1024,
    LINE_SIZE = 256, /* only paths are longer */
    LONG_READ = 4096,
    /* Less than follows the first line of any record. A read makes the kernel write no record that
     * it does not reach into; see seq_read_iter() in fs/seq_file.c. */
    SHORT_READ = 256,
};

struct reader {
    int fd;
    bool has_ended;
    char line[LINE_SIZE];
    size_t line_length;
};

struct cp_usage_bookmark {
    struct reader reader;
    struct cp_range passed;
    cp_mapping_usages earlier;
};

/* The number that follows `label` at the start of a line, or 0. */
static uint64_t labelled_number(const char *line, const char *label)
{
    return cp_starts_with(line, label) ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* The mnemonics are those of show_smap_vma_flags() in the kernel's fs/proc/task_mmu.c. */
static unsigned mapping_flags(const char *line)
{
    return (strstr(line, " rd") ? CP_MAPPING_READ : 0) |
           (strstr(line, " dd") ? CP_MAPPING_DONT_DUMP : 0) |
           (strstr(line, " io") || strstr(line, " pf") ? CP_MAPPING_DEVICE : 0) |
           (strstr(line, " um") || strstr(line, " ui") ? CP_MAPPING_USERFAULT : 0) |
           (strstr(line, " ht") || strstr(line, " mm") ? CP_MAPPING_UNCOUNTED : 0);
}

/* A mapping is CP_MAPPING_UNSEEN until the last line of its record. */
static bool parse_line(char *line, cp_mapping_usages *mappings)
{
    /* Labels start with a capital, and addresses never do. */
    if (*line < 'A' || *line > 'Z') {
        struct cp_mapping_usage mapping = {.range.start = strtoull(line, &line, 16),
                                           .flags = CP_MAPPING_UNSEEN};
        mapping.range.end = strtoull(line + (*line == '-'), NULL, 16);
        return cp_vector_push(mappings, mapping);
    }
    if (mappings->count) {
        struct cp_mapping_usage *mapping = &mappings->items[mappings->count - 1];
        mapping->resident +=
            KIBIBYTE * (labelled_number(line, "Rss:") + labelled_number(line, "Private_Hugetlb:"));
        mapping->swapped += KIBIBYTE * labelled_number(line, "Swap:");
        if (cp_starts_with(line, "VmFlags:"))
            mapping->flags = mapping_flags(line);
    }
    return true;
}

/* False, with errno set, on failure. */
static bool read_more(struct reader *reader, size_t size, cp_mapping_usages *mappings)
{
    char text[LONG_READ];
    ssize_t count = read(reader->fd, text, size);
    if (count < 0)
        return false;
    reader->has_ended = count == 0;
    for (const char *at = text, *end = text + count; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t kept =
            cp_min((size_t)((newline ? newline : end) - at), LINE_SIZE - 1 - reader->line_length);
        memcpy(reader->line + reader->line_length, at, kept);
        reader->line_length += kept;
        if (!newline)
            break;
        reader->line[reader->line_length] = '\0';
        reader->line_length = 0;
        if (!parse_line(reader->line, mappings)) {
            errno = ENOMEM;
            return false;
        }
        at = newline + 1;
    }
    return true;
}

static bool read_rest(struct reader *reader, cp_mapping_usages *mappings)
{
    bool is_sound = true;
    while (is_sound && !reader->has_ended)
        is_sound = read_more(reader, LONG_READ, mappings);
    return is_sound;
}

/* Stops at the very end of the first record that reaches `end`. */
static bool read_up_to(struct reader *reader, uint64_t end, cp_mapping_usages *mappings)
{
    while (!reader->has_ended) {
        const struct cp_mapping_usage *last =
            mappings->count ? &mappings->items[mappings->count - 1] : NULL;
        bool is_final = last && last->range.end >= end;
        if (is_final && !(last->flags & CP_MAPPING_UNSEEN))
            return true;
        if (!read_more(reader, is_final ? 1 : SHORT_READ, mappings))
            return false;
    }
    return false;
}

static int open_smaps(struct cp_source *source)
{
    return cp_proc_open(cp_process_of(source)->agent, "smaps", O_RDONLY);
}

cp_status cp_usage_read_mappings(struct cp_source *source, cp_mapping_usages *mappings,
                                 struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int fd = open_smaps(source);
    if (fd < 0 || !read_rest(&(struct reader){.fd = fd}, mappings))
        return cp_fail_errno(error, "cannot read /proc/%d/smaps", source->pid);
    return CLRPEEK_OK;
}

static void *read_aside(void *context)
{
    struct cp_usage_reading *reading = context;
    reading->status = cp_usage_read_mappings(reading->source, &reading->mappings, &reading->error);
    return NULL;
}

void cp_usage_begin(struct cp_usage_reading *reading)
{
    reading->is_under_way = cp_thread_start_beside(&reading->thread, read_aside, reading) == 0;
}

cp_status cp_usage_finish(struct cp_usage_reading *reading, struct clrpeek_error *error)
{
    if (reading->is_under_way)
        pthread_join(reading->thread, NULL);
    else
        read_aside(reading);
    reading->is_under_way = false;
    if (reading->status && error)
        *error = reading->error;
    return reading->status;
}

void cp_usage_reading_deinit(struct cp_usage_reading *reading)
{
    if (reading->is_under_way)
        pthread_join(reading->thread, NULL);
    cp_vector_deinit(&reading->mappings);
}

static bool lies_within(struct cp_range inner, struct cp_range outer)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

struct cp_usage_bookmark *cp_usage_bookmark_open(struct cp_source *source, struct cp_range passed)
{
    uint64_t end = 0;
    CP_FOR_EACH(region, &source->regions)
        end = lies_within(region->range, passed) ? region->range.end : end;
    struct cp_usage_bookmark *bookmark = end ? calloc(1, sizeof(*bookmark)) : NULL;
    if (!bookmark)
        return NULL;
    bookmark->reader.fd = open_smaps(source);
    bookmark->passed = passed;
    if (read_up_to(&bookmark->reader, end, &bookmark->earlier))
        return bookmark;
    cp_usage_bookmark_close(bookmark);
    return NULL;
}

/* A mark belongs to a whole mapping, so one with other bounds need not have it. Nor need one
 * that was only reserved then. */
static struct cp_mapping_usage recall(const struct cp_usage_bookmark *bookmark,
                                      struct cp_range range)
{
    struct cp_mapping_usage mapping = {range, .flags = CP_MAPPING_UNSEEN | CP_MAPPING_UNCOUNTED};
    const struct cp_mapping_usage *then = cp_ranges_from(&bookmark->earlier, range.start);
    if (then && then->range.start < range.end)
        mapping.flags |= then->flags;
    if (then && (then->range.start != range.start || then->range.end != range.end ||
                 !(then->flags & CP_MAPPING_READ)))
        mapping.flags &= ~(unsigned)CP_MAPPING_DONT_DUMP;
    return mapping;
}

static bool read_both_sides(struct cp_source *source, struct cp_usage_bookmark *bookmark,
                            cp_mapping_usages *seen)
{
    uint64_t end = 0;
    CP_FOR_EACH(region, &source->regions)
        end = region->range.start < bookmark->passed.start ? region->range.end : end;
    CP_AUTO_CLOSE int fd = open_smaps(source);
    return (!end || read_up_to(&(struct reader){.fd = fd}, end, seen)) &&
           read_rest(&bookmark->reader, seen);
}

bool cp_usage_read_around(struct cp_source *source, struct cp_usage_bookmark *bookmark,
                          cp_mapping_usages *mappings)
{
    cp_mapping_usages seen = {0};
    bool is_whole = read_both_sides(source, bookmark, &seen);
    for (size_t i = 0; is_whole && i < source->regions.count; i++) {
        struct cp_range range = source->regions.items[i].range;
        const struct cp_mapping_usage *fresh = cp_ranges_from(&seen, range.start);
        if (fresh && fresh->range.start == range.start && fresh->range.end == range.end)
            is_whole = cp_vector_push(mappings, *fresh);
        else
            is_whole = lies_within(range, bookmark->passed) &&
                       cp_vector_push(mappings, recall(bookmark, range));
    }
    cp_vector_deinit(&seen);
    if (!is_whole)
        mappings->count = 0;
    return is_whole;
}

void cp_usage_bookmark_close(struct cp_usage_bookmark *bookmark)
{
    if (!bookmark)
        return;
    cp_close_variable(&bookmark->reader.fd);
    cp_vector_deinit(&bookmark->earlier);
    free(bookmark);
}
