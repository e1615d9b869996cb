#include "profile/perf_data.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/support.h"

enum {
    /* Where the file name lies after a record's header. The pid comes first in both. */
    MMAP_NAME = 32,
    MMAP2_NAME = 64,
    AUXTRACE_RECORD = 71, /* is followed by more bytes than it says */
    COMPRESSED_RECORD = 81,
};

static const char ANONYMOUS[] = "//anon";

struct file_header {
    char magic[8];
    uint64_t size, attribute_size;
    struct {
        uint64_t offset, size;
    } attributes, data;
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

/* Gives what is wrong with the file, or NULL. */
static const char *find_names(FILE *file, int32_t pid, uint64_t **places, uint64_t *count)
{
    struct file_header head;
    if (fread(&head, sizeof(head), 1, file) != 1 ||
        memcmp(head.magic, "PERFILE2", sizeof(head.magic)) != 0 || head.size < sizeof(head) ||
        fseeko(file, (off_t)head.data.offset, SEEK_SET) != 0)
        return "it is not a file that `perf record -o` wrote";
    if (!head.data.size)
        return "it holds no records; let `perf record` finish first";

    static char body[UINT16_MAX + 1];
    struct perf_event_header header;
    for (uint64_t at = 0; at < head.data.size; at += header.size) {
        if (fread(&header, sizeof(header), 1, file) != 1 || header.size < sizeof(header) ||
            fread(body, 1, header.size - sizeof(header), file) != header.size - sizeof(header))
            return "it is damaged or cut short";
        if (header.type == COMPRESSED_RECORD || header.type == AUXTRACE_RECORD)
            return "it is compressed or holds a hardware trace; record without those";
        body[header.size - sizeof(header)] = '\0';
        size_t name = name_to_replace(&header, body, pid);
        if (name) {
            *places = reallocate(*places, *count + 1, sizeof(**places));
            (*places)[(*count)++] = head.data.offset + at + sizeof(header) + name;
        }
    }
    return NULL;
}

bool perf_data_relabel(const char *path, int32_t pid, uint64_t *count, struct clrpeek_error *error)
{
    *count = 0;
    uint64_t *places = NULL;
    FILE *file = fopen(path, "r+e");
    const char *problem = file ? find_names(file, pid, &places, count) : strerror(errno);
    for (uint64_t i = 0; !problem && i < *count; i++) {
        if (fseeko(file, (off_t)places[i], SEEK_SET) != 0 ||
            fwrite(ANONYMOUS, sizeof(ANONYMOUS), 1, file) != 1)
            problem = strerror(errno);
    }
    if (file && fclose(file) != 0 && !problem)
        problem = strerror(errno);
    free(places);
    if (problem)
        snprintf(error->message, sizeof(error->message), "cannot use %s: %s", path, problem);
    return !problem;
}
