/* Watching a process for trouble, and keeping what is captured. Part of <clrpeek/clrpeek.h>.
 *
 * A watcher says when a condition has been met, and an archive keeps files within limits. What to
 * capture is up to the caller. docs/watch.md describes the conditions. */
#ifndef CLRPEEK_WATCH_H
#define CLRPEEK_WATCH_H

#include <clrpeek/stats.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Watchers ---- */

struct clrpeek_watcher;

struct clrpeek_watcher_options {
    size_t size;
    uint64_t flags;                /* none yet */
    const char *const *conditions; /* such as "memory>90%" or "deadlock"; at least one */
    size_t condition_count;
    uint64_t hold_us;      /* for which a condition must last; by default 5 seconds */
    uint64_t cooldown_us;  /* before one condition fires again; by default 5 minutes */
    uint64_t max_pause_us; /* for a check, as in clrpeek_snapshot_options */
};

struct clrpeek_alarm {
    const char *condition; /* as it was given */
    const char *kind;      /* its name alone, such as "memory" */
    const char *reason;    /* one sentence, with the figures */
    const struct clrpeek_stats *stats;
    uint64_t held_us;
    uint32_t is_about_waits; /* the trouble is time spent waiting, and not on a CPU */
    uint32_t padding;
    uint64_t dump_bytes; /* about what a dump would now take on disk; 0 if that is unknown */
};

/* What one look found. */
struct clrpeek_look {
    const struct clrpeek_stats *stats;
    const struct clrpeek_alarm *alarm; /* NULL unless a condition fires */
    /* There are signs of something that only clrpeek_watcher_check() can tell. */
    uint32_t wants_check;
    uint32_t padding;
    /* Warnings of conditions that cannot be judged, or less well than usual. */
    const struct clrpeek_diagnostic *const *diagnostics;
    size_t diagnostic_count;
};

/* Owned by the caller. Its size never changes, and it holds no pointer. */
struct clrpeek_check {
    uint64_t pause_us; /* for which it stopped the target; often 0 */
    uint64_t opaque[255];
};

/* Fails with CLRPEEK_INVALID, and says why, if a condition is misspelt. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_watcher_create(const struct clrpeek_watcher_options *options,
                       struct clrpeek_watcher **watcher, struct clrpeek_error *error);

/* Turns it to a live target, or with NULL away from one, which must come before that is closed.
 * Only the cool-downs carry over from one target to the next. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_watcher_attach(struct clrpeek_watcher *watcher, struct clrpeek_target *target,
                       struct clrpeek_error *error);

/* Call it about once a second. It stops nothing, and fails as clrpeek_meter_read() does. The record
 * lasts until the next look. Every hold begins anew after an alarm. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_watcher_look(struct clrpeek_watcher *watcher, const struct clrpeek_look **look,
                     struct clrpeek_error *error);

/* After a look that wants it: takes a snapshot, so the target must have none, and may stop it
 * briefly. It leaves the watcher as it is, so a forked child can make the check and pass the record
 * back, and the memory that it took then goes with the child. */
CLRPEEK_API void clrpeek_watcher_check(const struct clrpeek_watcher *watcher,
                                       struct clrpeek_check *check);

/* Brings that look up to date: it may now have an alarm, or one more warning. `check` is NULL if
 * none could be made. */
CLRPEEK_API void clrpeek_watcher_conclude(struct clrpeek_watcher *watcher,
                                          const struct clrpeek_check *check);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_watcher_free(struct clrpeek_watcher *watcher);

/* ---- Archives ----
 *
 * A folder in which captures take no more than a stated room. The oldest make way for new ones. A
 * ledger in the folder lists the archive's own files, and it counts and deletes no others, nor one
 * that has changed since. It also leaves a tenth of the file system free, or a gigabyte. */

struct clrpeek_archive;

struct clrpeek_archive_options {
    size_t size;
    uint64_t flags;     /* none yet */
    uint64_t max_files; /* by default 20 */
    uint64_t max_bytes; /* on disk; by default 4 GB */
};

/* Makes the folder if need be. One archive at a time can have it. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_archive_open(const char *folder, const struct clrpeek_archive_options *options,
                     struct clrpeek_archive **archive, struct clrpeek_error *error);

/* Begins a capture. Its files never make way for one another. */
CLRPEEK_API void clrpeek_archive_begin_capture(struct clrpeek_archive *archive);

/* Makes room for a file of about this size, and gives the path to write it to, at which there is
 * nothing. The path lasts as long as the archive. It fails with CLRPEEK_LIMIT, and deletes nothing,
 * if there cannot be room. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_archive_draft(struct clrpeek_archive *archive, uint64_t expected_bytes, const char **path,
                      struct clrpeek_error *error);

/* Call it often while process `writer` writes the draft. It makes room for all that this has open
 * for writing on that file system. After CLRPEEK_LIMIT, end the writer and discard the draft. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_archive_follow(struct clrpeek_archive *archive, int32_t writer,
                       struct clrpeek_error *error);

/* Gives the draft a name in the folder, which nothing may have yet, and tells its size on disk. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_archive_keep(struct clrpeek_archive *archive, const char *name, uint64_t *bytes,
                     struct clrpeek_error *error);

/* Removes the draft, if there is one, and what a writer that was ended has left of it. */
CLRPEEK_API void clrpeek_archive_discard(struct clrpeek_archive *archive);

/* The name of one of the files that have made way since the capture began; NULL past the last. */
CLRPEEK_API const char *clrpeek_archive_removed(const struct clrpeek_archive *archive,
                                                size_t index);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_archive_close(struct clrpeek_archive *archive);

#ifdef __cplusplus
}
#endif

#endif
