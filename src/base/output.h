/* The one way in which a file is written. <clrpeek/output.h> states the contract.
 *
 * The draft is made with O_TMPFILE, so that it vanishes even if we are killed, and gets a name only
 * for the moment of its rename; see open(2). Where a file system cannot do that, the draft has a
 * hidden name while it is written, and the next output in that folder removes what a kill left. */
#pragma once

#include <clrpeek/output.h>

#include "base/destination.h"

#define CP_DRAFT_PREFIX ".clrpeek-"
#define CP_DRAFT_SIZE sizeof(CP_DRAFT_PREFIX "0123456789abcdef")

struct cp_output {
    const char *path;
    uint64_t flags; /* enum clrpeek_output_flags */
    struct cp_destination place;
    int fd;                    /* write to it only after cp_output_begin() */
    int read_error;            /* why `place.entry` is no file that can be read; else 0 */
    bool is_direct;            /* a pipe, device or descriptor, which has no draft */
    bool needs_name;           /* its file system has no unnamed files */
    char draft[CP_DRAFT_SIZE]; /* empty while it has no name */
};

/* `path` is borrowed, and `target` is as in trust.h. Close the output even after a failure. */
CP_CHECKED cp_status cp_output_open(struct cp_output *output, const char *path, uint64_t flags,
                                    int32_t target, struct clrpeek_error *error);

CP_CHECKED cp_status cp_output_begin(struct cp_output *output, struct clrpeek_error *error);

/* `fd` stays open, on the file that now has the name. */
CP_CHECKED cp_status cp_output_publish(struct cp_output *output, struct clrpeek_error *error);

void cp_output_close(struct cp_output *output);

/* Removes from a folder the hidden drafts of this user's writers that were killed. */
void cp_output_remove_abandoned(int folder);

/* For a write that failed, with errno set. */
cp_status cp_output_fail(const struct cp_output *output, struct clrpeek_error *error);
