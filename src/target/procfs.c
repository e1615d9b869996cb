#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    PROC_PATH_MAX = 96,
    READ_SIZE = 4096,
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

bool cp_proc_read_link(int32_t id, const char *name, char *buffer, size_t size)
{
    CP_AUTO_CLOSE int link = cp_proc_open(id, name, O_PATH | O_NOFOLLOW);
    ssize_t length = link < 0 ? -1 : readlinkat(link, "", buffer, size - 1);
    if (length < 0)
        return false;
    buffer[length] = '\0';
    return true;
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
