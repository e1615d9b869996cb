/* How much a process uses of its memory, descriptors and CPUs. These are the few figures of
 * proc(5) that are cheap enough to read every second. */
#pragma once

#include <clrpeek/stats.h>

#include "target/source.h"

/* Sets the numbers from `threads` to `machine_bytes`. A core has some of them, if we wrote it. */
CP_CHECKED cp_status cp_resources_read(struct cp_source *source, struct clrpeek_stats *stats,
                                       struct cp_notes *notes, struct clrpeek_error *error);

/* About what a core of a live process would take on disk; 0 if that is unknown. It reads the
 * mappings again, so it is not for every second. */
uint64_t cp_resources_dump_bytes(struct cp_source *source);

/* Of a live process, with the threads that have ended. */
uint64_t cp_resources_cpu_us(const struct cp_source *source);
