/* Objects one by one: lists of them, their references and their fields. Part of
 * <clrpeek/clrpeek.h>.
 *
 * These calls need a core, a brief snapshot, or one that still holds its target. They are made to
 * be called millions of times, so they give no answers to free. Their records last until the next
 * call on the same handle, and clrpeek_snapshot_describe() has their diagnostics. Free a handle
 * before its snapshot.
 *
 * The list of objects, the graph, the referrers and the dominators are each built on first need,
 * and once for a snapshot. The graph is that of clrpeek_graph_read(). To share the dominators with
 * clrpeek_retained_compute() too, see CLRPEEK_SNAPSHOT_MANY_QUESTIONS. */
#ifndef CLRPEEK_OBJECTS_H
#define CLRPEEK_OBJECTS_H

#include <clrpeek/graph.h>
#include <clrpeek/values.h>

#ifdef __cplusplus
extern "C" {
#endif

struct clrpeek_cursor_options {
    size_t size;
    uint64_t flags;        /* none yet */
    uint64_t memory_limit; /* as in struct clrpeek_graph_options */
};

/* ---- Objects ---- */

struct clrpeek_object {
    uint64_t address, size;
    const char *type;    /* lasts as long as the snapshot */
    uint32_t origin;     /* of its type: enum clrpeek_origin */
    uint32_t generation; /* see clrpeek_generation_name() */
    uint32_t liveness;   /* enum clrpeek_liveness; unknown unless it was asked for */
    uint32_t padding;

    /* Both are 0 unless they were asked for and the object is rooted. */
    uint64_t retained;
    uint64_t dominator; /* also 0 if nothing but the roots together dominates it */
};

struct clrpeek_object_batch {
    const struct clrpeek_object *const *objects;
    size_t object_count; /* 0 at the end */
};

enum clrpeek_selection_flags {
    CLRPEEK_SELECT_LIVENESS = 1 << 0, /* takes the graph */
    CLRPEEK_SELECT_RETAINED = 1 << 1, /* the same, and also `retained` and `dominator` */
    CLRPEEK_SELECT_BY_TYPE = 1 << 2,  /* in the order of strcmp() on types, and then by address */
};

/* The objects, dead or alive, that meet every condition. They come by address. */
struct clrpeek_object_selection {
    size_t size;
    uint64_t flags; /* enum clrpeek_selection_flags */
    /* Whole names, as in a census, or NULL for any type. They imply CLRPEEK_SELECT_BY_TYPE. */
    const char *const *types;
    size_t type_count;
    uint64_t generations; /* a bit for each; 0 for all */
    uint64_t start, end;  /* it starts at or above one and below the other; an `end` of 0 is none */

    /* A hint for a selection of one type; may be NULL. Objects whose integer field of this name is
     * not from `least` to `most` are of no use to the caller. They may be left out, or may not. */
    const char *field;
    int64_t least, most;
};

struct clrpeek_object_cursor;

/* It reads nothing, and has no objects until some are selected. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_object_cursor_open(struct clrpeek_snapshot *snapshot,
                           const struct clrpeek_cursor_options *options,
                           struct clrpeek_object_cursor **cursor, struct clrpeek_error *error);

/* Starts the cursor anew. After a failure it has no objects. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_object_cursor_select(struct clrpeek_object_cursor *cursor,
                             const struct clrpeek_object_selection *selection,
                             struct clrpeek_error *error);

CLRPEEK_API const struct clrpeek_object_batch *
clrpeek_object_cursor_next(struct clrpeek_object_cursor *cursor);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_object_cursor_free(struct clrpeek_object_cursor *cursor);

/* Such as "gen0" or "nursery". They count from 0, youngest first; NULL past the last. */
CLRPEEK_API const char *clrpeek_generation_name(const struct clrpeek_snapshot *snapshot,
                                                uint32_t generation);

/* ---- References ----
 *
 * These are between objects, dead or alive. What a static holds is among the roots. */

struct clrpeek_reference {
    uint64_t source, target;
    const char *field; /* as in struct clrpeek_step; NULL unless it was asked for */
    uint64_t id;       /* tells it from the snapshot's other references */
    uint32_t kind;     /* enum clrpeek_step_kind */
    uint32_t padding;
};

struct clrpeek_reference_batch {
    const struct clrpeek_reference *const *references; /* by source */
    size_t reference_count;                            /* 0 at the end */
    /* The program was at work while a brief snapshot was read, so a reference that it moved
     * meanwhile may be missing. */
    uint64_t was_running;
};

enum clrpeek_reference_flags {
    CLRPEEK_REFERENCE_FIELDS = 1 << 0,
    /* No other selection is likely to follow. The referrers of an object are then found by a scan,
     * which takes less time and far less memory than the graph, and leaves nothing for the next. */
    CLRPEEK_REFERENCE_ONCE = 1 << 1,
};

/* Each address is the start of an object, or 0 for any. */
struct clrpeek_reference_selection {
    size_t size;
    uint64_t flags; /* enum clrpeek_reference_flags */
    uint64_t source, target;
};

/* It is used like a cursor over objects. */
struct clrpeek_reference_cursor;

CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status clrpeek_reference_cursor_open(
    struct clrpeek_snapshot *snapshot, const struct clrpeek_cursor_options *options,
    struct clrpeek_reference_cursor **cursor, struct clrpeek_error *error);

CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_reference_cursor_select(struct clrpeek_reference_cursor *cursor,
                                const struct clrpeek_reference_selection *selection,
                                struct clrpeek_error *error);

CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_reference_cursor_next(struct clrpeek_reference_cursor *cursor,
                              const struct clrpeek_reference_batch **batch,
                              struct clrpeek_error *error);

CLRPEEK_API void clrpeek_reference_cursor_free(struct clrpeek_reference_cursor *cursor);

/* ---- Fields ---- */

struct clrpeek_field_names {
    const char *type;
    const char *const *names; /* as a path spells them; the base class's come first */
    size_t name_count;
};

struct clrpeek_field {
    /* An object is not opened, and a string is whole up to CLRPEEK_SHOW_CHARACTERS_MAX. It is
     * null if the path leads through a null or past the end of an array. NULL if `missing` is set.
     */
    const struct clrpeek_value *value;

    /* The step that a type on the way does not have, and those that it has. Both last as long as
     * the reader, which gives the same pointers for the same step and type. */
    const char *missing;
    const struct clrpeek_field_names *present;
    uint64_t steps_before; /* the missing one */
};

struct clrpeek_field_reader;

/* A path is such as `Key.Length` or `entries[3].value`, and goes through objects and structs. It
 * names any instance field, and an auto-property by its own name. Arrays and strings have `Length`
 * and elements. An empty path stands for the object itself. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_field_reader_open(struct clrpeek_snapshot *snapshot, const char *path,
                          struct clrpeek_field_reader **reader, struct clrpeek_error *error);

/* `object` is where one starts; outside the heap that is CLRPEEK_NOT_FOUND. It is quickest on
 * objects in the order of their addresses. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_field_read(struct clrpeek_field_reader *reader, uint64_t object,
                   const struct clrpeek_field **field, struct clrpeek_error *error);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_field_reader_free(struct clrpeek_field_reader *reader);

/* An answer, unlike the rest. `type` is the `id` of a type in a census. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_fields_list(struct clrpeek_snapshot *snapshot, uint64_t type,
                    const struct clrpeek_field_names **names, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
