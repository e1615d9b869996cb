/* A live process as a source. Private to this folder. */
#pragma once

#include <sys/uio.h>

#include "target/file_servers.h"
#include "target/source_ops.h"

struct cp_process {
    struct cp_source source;
    int tasks;   /* /proc/PID/task; it never comes to mean a later process with the same id */
    bool nested; /* in another pid namespace */

    /* The thread through which we reach memory and files. The main one may have exited. */
    _Atomic int32_t agent;

    uint64_t regions_stamp; /* from just before the mappings were read */
    struct cp_file_servers servers;
};

static inline struct cp_process *cp_process_of(struct cp_source *source)
{
    return CP_CONTAINER_OF(source, struct cp_process, source);
}

cp_status cp_process_fail_gone(const struct cp_process *process, struct clrpeek_error *error);

/* Makes sure that `agent` is alive. */
CP_CHECKED cp_status cp_process_find_agent(struct cp_process *process, struct clrpeek_error *error);

/* Reads as struct cp_memory does, and always what is there now. */
cp_status cp_process_read(struct cp_process *process, uint64_t address, void *buffer, size_t size,
                          size_t *done);

/* process_vm_readv() into one buffer. */
ssize_t cp_process_gather(struct cp_process *process, struct iovec buffer,
                          const struct iovec *pieces, size_t count);

static inline struct iovec cp_process_piece(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size};
}

/* process_maps.c */

/* Replaces `regions` with the present mappings. On failure they are left as they were. */
CP_CHECKED cp_status cp_process_read_maps(struct cp_process *process, cp_regions *regions,
                                          struct clrpeek_error *error);

/* Opens the region's link in /proc/PID/map_files with O_PATH. */
int cp_process_locate_mapped(const struct cp_process *process, const struct cp_region *region,
                             int flags);

/* Whether `fd` is the file behind `region`. */
bool cp_process_maps_file(const struct cp_region *region, int fd);

/* process_files.c */

/* Fails with CLRPEEK_LIMIT if the region's file is on a server that does not answer. */
CP_CHECKED cp_status cp_process_check_server(struct cp_process *process,
                                             const struct cp_region *region,
                                             struct clrpeek_error *error);

cp_status cp_process_open_path(struct cp_source *source, const char *path, int *fd,
                               struct clrpeek_error *error);
cp_status cp_process_open_mapped(struct cp_source *source, const struct cp_region *region, int *fd,
                                 bool *verified, struct clrpeek_error *error);
