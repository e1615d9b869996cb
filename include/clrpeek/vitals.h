/* The facts that only a report gathers. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_VITALS_H
#define CLRPEEK_VITALS_H

#include <clrpeek/graph.h>
#include <clrpeek/requests.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The runtime ---- */

/* Objects that are alike. */
struct clrpeek_tally {
    const char *name; /* their type, or the method that they call */
    uint64_t count;
    const char *holder; /* what keeps most of them alive, such as `Shop.Cache.entries`; or NULL */
};

/* The largest first. */
struct clrpeek_tallies {
    const struct clrpeek_tally *const *tallies;
    size_t tally_count;
    uint64_t total; /* of the objects */
};

struct clrpeek_timers_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* The timers that are set, by callback, as in a report. It reads the heap. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_timers_find(struct clrpeek_snapshot *snapshot, const struct clrpeek_timers_options *options,
                    const struct clrpeek_tallies **timers, struct clrpeek_error *error);

enum clrpeek_hoard_kind {
    CLRPEEK_HOARD_HANDLERS = 0,      /* of an event */
    CLRPEEK_HOARD_TIMERS = 1,        /* with one callback */
    CLRPEEK_HOARD_REGISTRATIONS = 2, /* on a cancellation token */
    CLRPEEK_HOARD_SCOPE = 3,         /* services that a container has yet to dispose */
    CLRPEEK_HOARD_BACKLOG = 4,       /* items in a channel or a BlockingCollection */
};

/* A thousand or more live objects, in one of the places where programs forget them. */
struct clrpeek_hoard {
    uint32_t kind;      /* enum clrpeek_hoard_kind */
    uint32_t is_linked; /* the registrations are those of linked token sources */
    uint64_t object;    /* the delegate, token source, scope or queue; for timers, one of them */
    const char *holder; /* where that is kept; may be NULL */
    uint64_t count;
    const char *item_type; /* the commonest among the items, or among their callbacks' targets */
    const char *callback;  /* the commonest, or NULL */
    uint64_t bytes;        /* an estimate of what the items retain; 0 if unknown */
    const struct clrpeek_persistence *persistence; /* of a backlog's first item */
};

/* What the count of a collection did while it was watched. */
enum clrpeek_course {
    CLRPEEK_COURSE_STEADY = 0,
    CLRPEEK_COURSE_GROWS = 1,   /* it rose throughout, and never fell */
    CLRPEEK_COURSE_ROSE = 2,    /* it never fell, but rose only now and then */
    CLRPEEK_COURSE_FELL = 3,    /* at some time; it was not watched after that */
    CLRPEEK_COURSE_UNKNOWN = 4, /* the collector has moved it, and it was not found again */
};

/* A sign that a collection will not grow for ever. */
enum clrpeek_bound {
    CLRPEEK_BOUND_NONE = 0,
    CLRPEEK_BOUND_LIMIT = 1,  /* a MemoryCache's SizeLimit, or a BlockingCollection's capacity */
    CLRPEEK_BOUND_EXPIRY = 2, /* the new entries of a MemoryCache expire */
    CLRPEEK_BOUND_ROOM = 3,   /* its array is longer than growth alone would have made it */
};

/* A large collection that has changed during a report's watch. */
struct clrpeek_growth {
    uint64_t object; /* in the snapshot */
    const char *type;
    uint32_t course; /* enum clrpeek_course */
    uint32_t bound;  /* enum clrpeek_bound */
    uint64_t first_count, last_count;
    uint64_t span_ms; /* from the one to the other */

    /* `bound` and the rest are worked out only for one that has risen, and is alive. */
    const char *holder;
    const char *item_type; /* the user's own if there is one; may be NULL */
    uint64_t item_bytes;   /* an estimate of what each item holds */
    uint32_t is_users;     /* its field or its items are the user's, or it is a MemoryCache */
    uint32_t is_lasting;   /* it is held by a field, and not just by a call in progress */
    const struct clrpeek_hoard *hoard; /* that it is a part of, or NULL */
};

/* Tasks that have faulted at one place, and whose exceptions nobody has looked at. */
struct clrpeek_fault {
    uint64_t count;
    const char *type;
    const struct clrpeek_frame *frame; /* the outermost of the user's code in the trace, or NULL */
};

/* A list is NULL if it could not be read. */
struct clrpeek_vitals {
    uint64_t heap_limit; /* the collector's hard limit; 0 if there is none, or it is unknown */
    const struct clrpeek_tallies *pins;            /* objects that handles pin, by type */
    const struct clrpeek_tallies *finalizer_queue; /* by type */
    const struct clrpeek_tallies *timers;          /* that are set, by callback */
    const struct clrpeek_tallies *open_handles;    /* of files and sockets, by type */
    const struct clrpeek_tallies *assemblies;      /* that have no file, by name less its digits */
    uint64_t http_handler_count;                   /* each has connections of its own */

    /* The generation with the most free space, if it has much, and the type that takes the most of
     * the rest there. */
    const char *fragmented_generation;
    const struct clrpeek_tally *survivors;

    const struct clrpeek_hoard *const *hoards; /* the largest first */
    size_t hoard_count;
    const struct clrpeek_fault *const *faults;
    size_t fault_count;

    /* A generic host is stopping, and this is the chain that it awaits. Otherwise NULL. */
    const struct clrpeek_chain *stopping;
    const struct clrpeek_persistence *stopping_persistence;

    /* NULL unless the target was watched and its graph was read. The greatest gain comes first. */
    const struct clrpeek_growth *const *growths;
    size_t growth_count;
};

/* The garbage collections that began between a report's first look and its last. */
struct clrpeek_collecting {
    uint64_t count, full_count;
    /* Of the time in which the target ran, the part for which they held its threads. */
    uint32_t paused_percent;
    uint32_t has_pauses;                 /* 0 if the runtime does not show that */
    uint64_t allocated_bytes_per_second; /* 0 if unknown */
};

/* ---- Native memory ---- */

struct clrpeek_arena {
    uint64_t address;
    uint64_t used_bytes, free_bytes;
};

/* Blocks in use, of one size. Above 1 KB, sizes that differ by under a sixteenth may be one. */
struct clrpeek_block_size {
    uint64_t size; /* their mean */
    uint64_t count, bytes;
};

/* In a live process these are bytes in RAM or in swap, but for blocks in use, which count whole. */
struct clrpeek_native {
    uint32_t has_malloc; /* it is glibc's, and was found */
    uint32_t is_partial; /* some of its blocks could not be walked */
    uint64_t malloc_used, malloc_free;
    uint64_t malloc_mapped; /* the part of `malloc_used` that lies in no arena */
    const struct clrpeek_arena *const *arenas;
    size_t arena_count;
    const struct clrpeek_block_size *const *sizes; /* by bytes, largest first */
    size_t size_count;

    uint64_t loader_bytes; /* the runtime's records of types and methods; Mono's are in malloc */
    uint64_t compiled_bytes;
    uint64_t other_bytes; /* anonymous memory with no known owner */
};

/* ---- A crash ---- */

enum clrpeek_death_cause {
    CLRPEEK_DEATH_SIGNAL = 0, /* nothing more is known */
    CLRPEEK_DEATH_FAULT = 1,  /* of an instruction */
    CLRPEEK_DEATH_EXCEPTION = 2,
    CLRPEEK_DEATH_OUT_OF_MEMORY = 3,
    CLRPEEK_DEATH_NO_THREAD = 4, /* an OutOfMemoryException that says a thread could not start */
    CLRPEEK_DEATH_STACK_OVERFLOW = 5,
    CLRPEEK_DEATH_FAIL_FAST = 6,
    CLRPEEK_DEATH_ABORT = 7, /* by the runtime or by native code */
};

/* An exception, and where it was thrown by its own trace. */
struct clrpeek_throw {
    const struct clrpeek_exception *exception;
    const struct clrpeek_frame *frame; /* the innermost of the user's code, if any; may be NULL */
};

struct clrpeek_death {
    uint32_t cause; /* enum clrpeek_death_cause */
    int32_t signal; /* the first, where a runtime turned it into another */
    uint32_t has_address;
    uint32_t padding;
    uint64_t address;

    const char *last_words; /* of the runtime or of the C library, or NULL */
    const char *message;    /* the program's own, which may be secret; or NULL */

    const struct clrpeek_throw *const *throws; /* the exception, and then its causes */
    size_t throw_count;
    const char *escape;                       /* what let it out, such as "a finalizer"; or NULL */
    const struct clrpeek_frame *escape_frame; /* the outermost of the user's code, or NULL */

    uint64_t stack_size; /* of the thread, or 0 */
    size_t fault_index;  /* among its frames, the innermost below the handlers of signals */
};

/* ---- Threads over time ---- */

/* What became of a thread between a report's first look and its last. */
struct clrpeek_trend {
    const struct clrpeek_activity *thread;
    /* The innermost of its frames whose caller's stack stayed as it was; NULL if there is none. */
    const struct clrpeek_frame *steady_frame;
    uint32_t is_busy;     /* it ran, or was ready to, nearly all the time */
    uint32_t is_in_place; /* it is asleep in the same call, or again in one from the same line */
    /* Those of CLRPEEK_ACTIVITY_IN_REGEX, IN_HASH_TABLE and IN_SPIN_WAIT that it has not left. */
    uint64_t steady_flags;
    const struct clrpeek_persistence *persistence; /* of its sleep */
    const char *pattern; /* of a regular expression that it matches; only if strings were wanted */
};

#ifdef __cplusplus
}
#endif

#endif
