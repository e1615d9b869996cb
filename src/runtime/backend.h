/* What the analyses know of a runtime: a table of coarse calls, and plain records. */
#pragma once

#include "layout/layout.h"
#include "runtime/images.h"
#include "target/elf_image.h"
#include "target/snapshot.h"
#include "unwind/native.h"

/* Bounds on what a target may claim, each far above real use. */
enum {
    CP_FRAME_MAX = 1000 * 1000, /* a stack overflow in 8 MB makes about 260,000 */
    CP_STACK_SWITCH_MAX = 64,   /* handlers of signals and overflows have stacks of their own */
    CP_THREAD_MAX = 200 * 1000,
    CP_ANCESTOR_MAX = 1024, /* base classes of one type */
    CP_RANK_MAX = 32,
    CP_INNER_EXCEPTION_MAX = 64,
    CP_EXCEPTION_MESSAGE_MAX = 8192, /* UTF-16 units; a longer one is cut */
};

/* Where a runtime is in a target. */
struct cp_runtime_identity {
    struct cp_elf_image image;
    unsigned major_version; /* 0 if the version could not be read */
    char version[32];
};

/* The start of each back end's own state. */
struct cp_runtime {
    const struct cp_backend *backend;
    struct cp_runtime_identity identity;
    struct cp_source *source;
    struct cp_native *native;
    struct cp_images *images;
    const char *problem; /* why the native-only back end stands in for the runtime's own, or NULL */

    /* Set from `capture` until `release`. */
    struct cp_snapshot *snapshot;
    struct cp_arena *cache_arena; /* lasts as long as the snapshot */
    uint64_t cache_additions;     /* counts the times that something was left in that arena */
    struct cp_heap *heap;         /* kept by cp_heap_get() */
    struct cp_window *window;     /* kept by cp_window_open() */
    struct cp_class_library *class_library; /* kept by cp_classlib_of() */
    struct cp_known_statics *known_statics; /* kept by cp_threads_rehearse() */

    /* The current question's, or inside a cache scope the cache's; see runtime/cache.h. */
    struct cp_notes *notes;
    struct cp_arena *arena;
};

/* A frame before any name is looked up. */
struct cp_frame {
    enum clrpeek_frame_kind kind;
    uint32_t flags; /* enum clrpeek_frame_flags */
    uint64_t pc, sp;
    uint64_t method;        /* the back end's id for it, or 0 */
    const char *transition; /* static */
    const struct cp_registers *registers;
    const void *detail; /* the back end's own */
    bool may_be_freed;  /* its code is a dynamic method's, or can be unloaded */
};

/* The frame lasts only for the call. A failure ends the walk. */
typedef cp_status cp_frame_visitor(void *context, const struct cp_frame *frame);

typedef CP_VECTOR(const struct clrpeek_frame *) cp_frame_records;

struct cp_backend {
    const char *name;
    /* Set by the native-only back end, which lacks `copy`, `keep_lasting` and all from
     * `describe_frame` on. */
    const char *limit;

    /* Whether `identity->image` is this runtime; if so, fills in the rest. */
    bool (*probe)(struct cp_source *source, struct cp_runtime_identity *identity);

    /* `common` is copied to the start of the new runtime. */
    cp_status (*open)(const struct cp_runtime *common, struct cp_runtime **runtime,
                      struct clrpeek_error *error);

    /* The same for a second reader of the runtime that `model` has open. It takes over the layout
     * and the addresses of the globals, reads nothing, and shares no state with the first. */
    cp_status (*copy)(const struct cp_runtime *model, const struct cp_runtime *common,
                      struct cp_runtime **runtime, struct clrpeek_error *error);
    void (*close)(struct cp_runtime *runtime);

    /* Runs while the target is stopped, so it reads only the few words that change. */
    cp_status (*capture)(struct cp_runtime *runtime, struct clrpeek_error *error);

    /* For a snapshot in batches, where `capture` has only found the threads' records, as the target
     * ran. The first reads those of one batch again, while it is held. The second comes at the end,
     * and is false if the runtime knows a thread that was read without its record. May be NULL. */
    cp_status (*capture_batch)(struct cp_runtime *runtime, struct clrpeek_error *error);
    bool (*confirm_batches)(struct cp_runtime *runtime);

    /* Forgets all that was learnt from the snapshot, since addresses may be reused. */
    void (*release)(struct cp_runtime *runtime);

    /* In place of `release`, where the snapshot's arena and the images go on to serve the next
     * snapshot: forgets all that the running target could make untrue. */
    void (*keep_lasting)(struct cp_runtime *runtime);

    /* Fills in the managed id, name and exception, as far as they are known. */
    void (*describe_thread)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            struct clrpeek_thread *record);

    /* Visits frames, innermost first. A failure says why the stack is partial. */
    cp_status (*walk_stack)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            cp_frame_visitor *visit, void *context, struct clrpeek_error *error);

    /* Fills in the names, offsets and line of a frame that has a method. `flags` are the walk's. */
    void (*describe_frame)(struct cp_runtime *runtime, const struct cp_frame *frame, uint64_t flags,
                           struct clrpeek_frame *record);

    /* Appends a record for each call that was inlined into a managed frame and is under way,
     * innermost first. It fails only if memory runs out. May be NULL. */
    cp_status (*describe_inlined)(struct cp_runtime *runtime, const struct cp_frame *frame,
                                  cp_frame_records *records);

    /* Each is declared in a header of its own in this folder. */
    const struct cp_root_ops *roots;
    const struct cp_heap_ops *heap;
    const struct cp_value_ops *values;
    const struct cp_module_ops *modules;
    const struct cp_wait_ops *waits;
    const struct cp_allocation_ops *allocations;
    const struct cp_vital_ops *vitals;
    const struct cp_continuation_ops *continuations; /* may be NULL */
};

/* Comes before any question that needs more than native stacks. */
static inline cp_status cp_runtime_check_limit(const struct cp_runtime *runtime,
                                               struct clrpeek_error *error)
{
    const char *limit = runtime->backend->limit;
    return limit ? cp_fail(error, CLRPEEK_UNSUPPORTED, "%s", limit) : CLRPEEK_OK;
}

/* ---- For any back end ---- */

/* A record of which nothing else is known yet. */
static inline struct clrpeek_frame cp_blank_frame(enum clrpeek_frame_kind kind, uint64_t pc)
{
    return (struct clrpeek_frame){
        .kind = kind, .pc = pc, .native_offset = CLRPEEK_NO_OFFSET, .il_offset = CLRPEEK_NO_OFFSET};
}

static inline void cp_note_inner_exceptions_cut(struct cp_runtime *runtime)
{
    cp_note_gap(runtime->notes, CP_LIMIT_REACHED,
                "only the first %d of an exception and its causes are shown",
                CP_INNER_EXCEPTION_MAX);
}

/* Whether all was read. If not, that is noted as a gap in `what`. */
bool cp_runtime_check(struct cp_runtime *runtime, const struct cp_layout_reader *reader,
                      enum cp_code code, const char *what);

/* These two give NULL if memory runs out. For a record that has notes, or that points to memory of
 * its own, see runtime/cache.h. */

/* Copies a record into the snapshot's arena, and files it under `key`. */
void *cp_runtime_remember(struct cp_runtime *runtime, struct cp_map *map, uint64_t key,
                          const void *record, size_t size);

/* Zeroed room in the snapshot's arena, which is given to `release` when the snapshot is freed. */
void *cp_runtime_new_state(struct cp_runtime *runtime, size_t size, void (*release)(void *state));
