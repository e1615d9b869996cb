/* Mono's .mdb symbol files, read in place. Methods are named by their tokens. A zeroed cp_mdb
 * knows no method, and what is damaged reads as absent. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct cp_mdb {
    struct cp_span bytes;
    struct cp_span mvid; /* of the module that it describes */
    struct cp_span sources, methods;
    int32_t line_base;
    uint32_t line_range, opcode_base;
};

/* `bytes` are borrowed. */
CP_CHECKED cp_status cp_mdb_init(struct cp_mdb *mdb, struct cp_span bytes,
                                 struct clrpeek_error *error);

/* A source file's path, without a NUL. `source` counts from 1. */
struct cp_span cp_mdb_source_name(const struct cp_mdb *mdb, uint32_t source);

struct cp_mdb_line {
    uint32_t il_offset, source, line;
    bool hidden;
};

struct cp_mdb_lines {
    struct cp_cursor cursor; /* `failed` tells damage from the end */
    struct cp_mdb_line row;
    /* Private. */
    const struct cp_mdb *mdb;
    bool toggled_hidden, ended;
};

struct cp_mdb_lines cp_mdb_lines(const struct cp_mdb *mdb, uint32_t method);

/* Moves `row` on, in order of IL offset. */
bool cp_mdb_lines_next(struct cp_mdb_lines *lines);

/* The last row at or before `il_offset` that is not hidden. */
bool cp_mdb_find_line(const struct cp_mdb *mdb, uint32_t method, uint32_t il_offset,
                      struct cp_mdb_line *found);

/* Without a NUL. `data` is NULL if the user named nothing in that slot at that offset. */
struct cp_span cp_mdb_local_name(const struct cp_mdb *mdb, uint32_t method, uint32_t il_offset,
                                 uint32_t slot);
