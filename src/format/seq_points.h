/* Mono's sequence points, which map a compiled method's native offsets to IL offsets. The encoding
 * is the same in the runtime's memory, in AOT images and in .msym files. */
#pragma once

#include "base/cursor.h"

struct cp_seq_points {
    struct cp_span data;
    bool has_debug_data; /* each point also has flags and a list of successors */
};

/* The form in AOT images and .msym files: the flag, the length, then the data. */
struct cp_seq_points cp_seq_points_read(struct cp_cursor *cursor);

enum {
    CP_SEQ_POINTS_HEADER_MAX = 4
};

/* What starts a MonoSeqPointInfo in memory. */
struct cp_seq_points_header {
    uint32_t data_size;
    bool has_debug_data;
    bool is_inline; /* the data follows the header; else an unaligned pointer to it does */
};

/* Leaves the cursor after the header. */
struct cp_seq_points_header cp_seq_points_read_header(struct cp_cursor *cursor);

/* The IL offset of the last point at or before `native_offset`. The point that marks the method's
 * entry counts as offset 0, and the one that marks its exit is passed over. False if there is no
 * such point, or the data is damaged. */
bool cp_seq_points_find(struct cp_seq_points points, uint32_t native_offset, uint32_t *il_offset);

struct cp_seq_point {
    uint32_t il_offset, native_offset;
};

/* The point that follows `il_offset` in the IL. Both offsets are UINT32_MAX if there is none. */
struct cp_seq_point cp_seq_points_next(struct cp_seq_points points, uint32_t il_offset);
