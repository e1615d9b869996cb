/* The layout is that of Linux's tools/perf/util/header.h and tools/lib/perf/include/perf/event.h.
 */
#include "profile/perf_data.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/support.h"

enum {
    /* Where the file name lies after a record's header. The pid comes first in both. */
    MMAP_NAME = 32,
    MMAP2_NAME = 64,
    AUXTRACE_RECORD = 71, /* is followed by more bytes than it says */
    COMPRESSED_RECORD = 81,
    COMPRESSED2_RECORD = 83,
    LAST_KNOWN_RECORD = 86,
    FOLDER_FEATURE = 1 << 24, /* most records are in other files, as `--threads` leaves them */
    COMPRESSED_FEATURE = 1 << 27,
};

static const char ANONYMOUS[] = "//anon";

struct file_header {
    char magic[8];
    uint64_t size, attribute_size;
    struct {
        uint64_t offset, size;
    } attributes, data, event_types;
    uint64_t features; /* the first of them */
};

static bool holds_managed_code(const char *name)
{
    const char *ending = strrchr(name, '.');
    return strncmp(name, "/memfd:doublemapper", strlen("/memfd:doublemapper")) == 0 ||
           (ending && strncmp(ending, ".dll", strlen(".dll")) == 0 &&
            ending[strlen(".dll")] != '.' && strlen(name) >= strlen(ANONYMOUS));
}

/* Where in `body` the name to replace starts, or 0. The body ends with a NUL. */
static size_t name_to_replace(const struct perf_event_header *header, const char *body, int32_t pid)
{
    size_t name = header->type == PERF_RECORD_MMAP ? MMAP_NAME : MMAP2_NAME;
    bool is_mapping = header->type == PERF_RECORD_MMAP || header->type == PERF_RECORD_MMAP2;
    return is_mapping && name + sizeof(ANONYMOUS) <= header->size - sizeof(*header) &&
                   memcmp(body, &pid, sizeof(pid)) == 0 && holds_managed_code(body + name)
               ? name
               : 0;
}

/* A later perf may compress into yet another kind of record. */
static bool hides_records(const struct file_header *head, uint32_t type)
{
    return type == COMPRESSED_RECORD || type == COMPRESSED2_RECORD || type == AUXTRACE_RECORD ||
           (type > LAST_KNOWN_RECORD && head->features & COMPRESSED_FEATURE);
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *a, const void *b)
{
    const struct perf_range *left = a, *right = b;
    return (left->start >= right->end) - (right->start >= left->end);
}

/* Which fields a sample has. All events of a recording agree on the first ones. */
static uint64_t read_sample_type(FILE *file, const struct file_header *head)
{
    uint64_t type, at = head->attributes.offset + offsetof(struct perf_event_attr, sample_type);
    bool found = head->attributes.size &&
                 pread(fileno(file), &type, sizeof(type), (off_t)at) == sizeof(type);
    return found ? type : 0;
}

static bool is_uncertain(const struct perf_survey *survey, uint64_t type, const char *body,
                         size_t size)
{
    struct {
        uint64_t ip;
        int32_t pid, tid;
    } sample = {.pid = survey->pid};
    size_t start = type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0;
    size_t length = type & PERF_SAMPLE_TID ? sizeof(sample) : sizeof(sample.ip);
    if (!survey->doubtful_count || !(type & PERF_SAMPLE_IP) || start + length > size)
        return false;
    memcpy(&sample, body + start, length);
    return sample.pid == survey->pid &&
           bsearch(&(struct perf_range){sample.ip, sample.ip + 1}, survey->doubtful,
                   survey->doubtful_count, sizeof(*survey->doubtful), compare_ranges);
}

/* Gives what is wrong with the file, or NULL. */
static const char *find_names(FILE *file, struct perf_survey *survey, uint64_t **places)
{
    struct file_header head;
    if (fread(&head, sizeof(head), 1, file) != 1 ||
        memcmp(head.magic, "PERFILE2", sizeof(head.magic)) != 0 || head.size < sizeof(head) ||
        fseeko(file, (off_t)head.data.offset, SEEK_SET) != 0)
        return "it is not a file that `perf record -o` wrote";
    if (!head.data.size)
        return "it holds no records; let `perf record` finish first";
    if (head.features & FOLDER_FEATURE)
        return "it is one part of a recording; record without --threads";

    uint64_t sample_type = read_sample_type(file, &head);
    static char body[UINT16_MAX + 1];
    struct perf_event_header header;
    for (uint64_t at = 0; at < head.data.size; at += header.size) {
        if (fread(&header, sizeof(header), 1, file) != 1 || header.size < sizeof(header) ||
            fread(body, 1, header.size - sizeof(header), file) != header.size - sizeof(header))
            return "it is damaged or cut short";
        if (hides_records(&head, header.type))
            return "it is compressed or holds a hardware trace; record without those";
        body[header.size - sizeof(header)] = '\0';
        survey->uncertain += header.type == PERF_RECORD_SAMPLE &&
                             is_uncertain(survey, sample_type, body, header.size - sizeof(header));
        size_t name = name_to_replace(&header, body, survey->pid);
        if (name) {
            *places = reallocate(*places, survey->relabelled + 1, sizeof(**places));
            (*places)[survey->relabelled++] = head.data.offset + at + sizeof(header) + name;
        }
    }
    return NULL;
}

static const char *read_places(int original, struct perf_survey *survey, uint64_t **places)
{
    int fd = dup(original);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    const char *problem = file ? find_names(file, survey, places) : strerror(errno);
    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    return problem;
}

/* False, with errno set, on failure. */
static bool copy_relabelled(int original, int copy, const uint64_t *places, uint64_t count)
{
    off_t offset = 0;
    ssize_t copied;
    while ((copied = sendfile(copy, original, &offset, INT32_MAX)) > 0)
        continue;
    bool is_whole = copied == 0;
    for (uint64_t i = 0; is_whole && i < count; i++) {
        errno = ENOSPC; /* what a short write means */
        is_whole =
            pwrite(copy, ANONYMOUS, sizeof(ANONYMOUS), (off_t)places[i]) == sizeof(ANONYMOUS);
    }
    return is_whole;
}

/* Another `perf record` may have taken the name, and its recording is an only copy too. */
static bool is_unchanged(const char *path, const struct stat *before)
{
    struct stat now;
    return stat(path, &now) == 0 && now.st_dev == before->st_dev && now.st_ino == before->st_ino &&
           now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

static bool fail(const struct result_file *file, const char *problem, struct clrpeek_error *error)
{
    snprintf(error->message, sizeof(error->message), "cannot use %s: %s", file->path, problem);
    return false;
}

static bool replace(struct result_file *file, const struct stat *before, const uint64_t *places,
                    uint64_t count, struct clrpeek_error *error)
{
    if (!result_file_begin(file, error))
        return false;
    if (!copy_relabelled(clrpeek_output_former(file->output), file->sink.fd, places, count))
        file->sink.failure = errno;
    else if (!is_unchanged(file->path, before))
        return fail(file, "it changed while it was read; let `perf record` finish first", error);
    return result_file_finish(file, error);
}

bool perf_data_relabel(struct result_file *file, struct perf_survey *survey,
                       struct clrpeek_error *error)
{
    if (survey->doubtful_count)
        qsort(survey->doubtful, survey->doubtful_count, sizeof(*survey->doubtful), compare_ranges);
    struct stat before;
    int original = clrpeek_output_former(file->output);
    if (original < 0 || fstat(original, &before) != 0)
        return fail(file, strerror(errno), error);
    uint64_t *places = NULL;
    const char *problem = read_places(original, survey, &places);
    bool done = problem ? fail(file, problem, error)
                        : !places || replace(file, &before, places, survey->relabelled, error);
    free(places);
    return done;
}
