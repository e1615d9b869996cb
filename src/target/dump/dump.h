/* Writing an ELF core of a live process. It knows nothing of any runtime. */
#pragma once

#include <clrpeek/dump.h>

#include "target/snapshot.h"

typedef CP_VECTOR(struct cp_range) cp_range_list;

struct cp_dump_content {
    bool whole_modules;     /* else only what their files cannot stand in for */
    cp_range_list left_out; /* whole pages, sorted and without overlap */
};

/* The snapshot holds its target, and is resumed once the memory is copied. The source's regions are
 * refreshed. Memory that cannot be read is noted there as a gap. */
CP_CHECKED cp_status cp_dump_write(struct cp_snapshot *snapshot,
                                   const struct cp_dump_content *content, const char *path,
                                   struct clrpeek_dump *dump, struct clrpeek_error *error);
