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

    /* Set from `capture` until `release`. */
    struct cp_snapshot *snapshot;
    struct cp_notes *notes;
    struct cp_arena *arena; /* lasts as long as the snapshot */
    struct cp_heap *heap;   /* kept by cp_heap_get() */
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
    /* Set by a back end that only walks native stacks. It lacks all from `describe_frame` on. */
    const char *limit;

    /* Whether `identity->image` is this runtime; if so, fills in the rest. */
    bool (*probe)(struct cp_source *source, struct cp_runtime_identity *identity);

    /* `common` is copied to the start of the new runtime. */
    cp_status (*open)(const struct cp_runtime *common, struct cp_runtime **runtime,
                      struct clrpeek_error *error);
    void (*close)(struct cp_runtime *runtime);

    /* Runs while the target is stopped, so it reads only the few words that change. */
    cp_status (*capture)(struct cp_runtime *runtime, struct clrpeek_error *error);

    /* Forgets all that was learnt from the snapshot, since addresses may be reused. */
    void (*release)(struct cp_runtime *runtime);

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

/* Notes a gap if `allocation` is NULL, for a caller that goes on with less. */
static inline void *cp_runtime_require(struct cp_runtime *runtime, void *allocation)
{
    if (!allocation)
        cp_note_gap(runtime->notes, "out of memory");
    return allocation;
}

/* Whether all was read. If not, that is noted as a gap in `what`. */
bool cp_runtime_check(struct cp_runtime *runtime, const struct cp_layout_reader *reader,
                      const char *what);

/* These two give NULL, with a gap noted, if memory runs out. */

/* Copies a record into the snapshot's arena, and files it under `key`. */
void *cp_runtime_remember(struct cp_runtime *runtime, struct cp_map *map, uint64_t key,
                          const void *record, size_t size);

/* Zeroed room in the snapshot's arena, which is given to `release` when the snapshot is freed. */
void *cp_runtime_new_state(struct cp_runtime *runtime, size_t size, void (*release)(void *state));
