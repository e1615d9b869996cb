/* A log as a stream: cutting it into lines, and writing each out with its edits. */
#pragma once

#include "base/error.h"
#include "symbols/traces/line_edits.h"

enum {
    CP_LOG_LINE_MAX = 16 * 1024 * 1024
};

/* Zero it, and set `write` and the `resolve` of `edits`. */
struct cp_log_filter {
    void (*write)(void *context, const char *bytes, size_t size);
    void *context;
    struct cp_line_edits edits;
    uint64_t line_count;
    uint64_t long_line_count; /* those over the limit, which pass through unread */

    /* Private. */
    enum {
        CP_LOG_STARTING,
        CP_LOG_BYTES,
        CP_LOG_UTF16
    } encoding;
    bool is_big_endian;
    cp_chars undecoded, line;
    bool in_long_line;
};

/* Writes every line that `bytes` complete. */
CP_CHECKED cp_status cp_log_filter_feed(struct cp_log_filter *filter, const char *bytes,
                                        size_t size, struct clrpeek_error *error);

/* Writes a last line that has no newline. Another log may follow. */
CP_CHECKED cp_status cp_log_filter_finish(struct cp_log_filter *filter,
                                          struct clrpeek_error *error);

void cp_log_filter_deinit(struct cp_log_filter *filter);
