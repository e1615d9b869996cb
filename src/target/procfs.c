#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    PROC_PATH_MAX = 96,
    READ_SIZE = 4096,
    LINE_SIZE = 1024,

    /* The fields of `stat`, as proc(5) numbers them. */
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_START_TIME = 22,
    STAT_MAPPED_BYTES = 23,
    STAT_END_OF_CODE = 27,
};

int cp_proc_open(int32_t id, const char *name, int flags)
{
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/%s", id, name);
    return open(path, flags | O_CLOEXEC);
}

char *cp_proc_read(int32_t id, const char *name, size_t *size)
{
    CP_AUTO_CLOSE int fd = cp_proc_open(id, name, O_RDONLY);
    CP_VECTOR(char) text = {0};
    while (fd >= 0 && cp_vector_reserve(&text, text.count + READ_SIZE)) {
        ssize_t count = read(fd, text.items + text.count, text.capacity - text.count);
        if (count < 0)
            break;
        if (count == 0) {
            text.items[text.count] = '\0';
            if (size)
                *size = text.count;
            return text.items;
        }
        text.count += (size_t)count;
    }
    cp_vector_deinit(&text);
    return NULL;
}

int cp_proc_open_task(int tasks, int32_t tid, const char *name)
{
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof(path), "%d/%s", tid, name);
    return openat(tasks, path, O_RDONLY | O_CLOEXEC);
}

/* `fd` may be the result of an open that failed. */
static bool read_line(int fd, char *line, size_t size)
{
    ssize_t count = fd < 0 ? -1 : pread(fd, line, size - 1, 0);
    line[count > 0 ? count : 0] = '\0';
    return count > 0;
}

bool cp_proc_read_task_line(int tasks, int32_t tid, const char *name, char *line, size_t size)
{
    CP_AUTO_CLOSE int fd = cp_proc_open_task(tasks, tid, name);
    return read_line(fd, line, size);
}

bool cp_proc_read_task_stat(int fd, struct cp_task_stat *stat)
{
    char line[LINE_SIZE];
    /* The thread's name, which may hold anything, ends at the last bracket. */
    char *rest = read_line(fd, line, sizeof(line)) ? strrchr(line, ')') : NULL;
    const char *fields[STAT_END_OF_CODE + 1];
    for (size_t i = STAT_STATE - 1; i < CP_COUNT_OF(fields); i++) {
        if (!(fields[i] = strsep(&rest, " ")))
            return false;
    }
    *stat = (struct cp_task_stat){
        .state = *fields[STAT_STATE],
        .flags = strtoull(fields[STAT_FLAGS], NULL, 10),
        .start_ticks = strtoull(fields[STAT_START_TIME], NULL, 10),
        .faults = strtoull(fields[STAT_MINOR_FAULTS], NULL, 10) +
                  strtoull(fields[STAT_MAJOR_FAULTS], NULL, 10),
        .mapped_bytes = strtoull(fields[STAT_MAPPED_BYTES], NULL, 10),
        .end_of_code = strtoull(fields[STAT_END_OF_CODE], NULL, 10),
    };
    return true;
}

bool cp_proc_read_schedstat(int fd, struct cp_schedstat *schedstat)
{
    char line[LINE_SIZE], *rest;
    if (!read_line(fd, line, sizeof(line)))
        return false;
    schedstat->cpu_ns = strtoull(line, &rest, 10);
    schedstat->queued_ns = strtoull(rest, &rest, 10);
    schedstat->turns = strtoull(rest, NULL, 10);
    return true;
}

bool cp_proc_read_link(int32_t id, const char *name, char *buffer, size_t size)
{
    CP_AUTO_CLOSE int link = cp_proc_open(id, name, O_PATH | O_NOFOLLOW);
    ssize_t length = link < 0 ? -1 : readlinkat(link, "", buffer, size - 1);
    if (length < 0)
        return false;
    buffer[length] = '\0';
    return true;
}

bool cp_proc_read_descriptor(int folder, int32_t number, char *buffer, size_t size)
{
    char name[sizeof("-2147483648")];
    snprintf(name, sizeof(name), "%d", number);
    ssize_t length = readlinkat(folder, name, buffer, size - 1);
    buffer[length > 0 ? length : 0] = '\0';
    return length > 0;
}

const char *cp_proc_keep_name(int32_t id, struct cp_arena *arena)
{
    size_t size;
    CP_AUTO_FREE char *line = cp_proc_read(id, "comm", &size);
    return line && size ? cp_arena_strndup(arena, line, size - 1) : NULL;
}

bool cp_proc_list(int directory, cp_ids *ids)
{
    ids->count = 0;
    if (lseek(directory, 0, SEEK_SET) != 0)
        return false;
    _Alignas(struct dirent64) char buffer[2 * READ_SIZE];
    ssize_t size;
    while ((size = getdents64(directory, buffer, sizeof(buffer))) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(buffer + at);
            if (entry->d_name[0] != '.' &&
                !cp_vector_push(ids, (int32_t)strtol(entry->d_name, NULL, 10)))
                return false;
            at += entry->d_reclen;
        }
    }
    return size == 0;
}

/* The kernel escapes newlines in the thread's name, so a name cannot pose as a field. */
static const char *field(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

static void parse_ids(const char *text, uint32_t ids[3])
{
    for (size_t i = 0; i < 3; i++) {
        char *end;
        ids[i] = (uint32_t)strtoul(text, &end, 10);
        text = end;
    }
}

bool cp_proc_read_status(int32_t id, struct cp_proc_status *status)
{
    CP_AUTO_FREE char *text = cp_proc_read(id, "status", NULL);
    if (!text)
        return false;
    *status = (struct cp_proc_status){
        .state = *field(text, "\nState:\t"),
        .pid = (int32_t)strtol(field(text, "\nTgid:"), NULL, 10),
        .parent = (int32_t)strtol(field(text, "\nPPid:"), NULL, 10),
        .tracer = (int32_t)strtol(field(text, "\nTracerPid:"), NULL, 10),
        .innermost_id = id,
        .has_memory = *field(text, "\nVmSize:") != '\0',
        .anonymous_bytes = strtoull(field(text, "\nRssAnon:"), NULL, 10) << 10,
        .dumps_core = strtol(field(text, "\nCoreDumping:"), NULL, 10) != 0,
        .filtered = strtol(field(text, "\nSeccomp:"), NULL, 10) != 0,
        .permitted_capabilities = strtoull(field(text, "\nCapPrm:"), NULL, 16),
        .effective_capabilities = strtoull(field(text, "\nCapEff:"), NULL, 16),
        .blocked_signals = strtoull(field(text, "\nSigBlk:"), NULL, 16),
        .sleeps = strtoull(field(text, "\nvoluntary_ctxt_switches:"), NULL, 10),
    };
    parse_ids(field(text, "\nUid:"), status->uids);
    parse_ids(field(text, "\nGid:"), status->gids);

    const char *ids = field(text, "\nNSpid:");
    for (size_t depth = 0; *ids == '\t'; depth++) {
        char *end;
        status->innermost_id = (int32_t)strtol(ids + 1, &end, 10);
        status->nested = depth > 0;
        ids = end;
    }
    return true;
}
