/* A managed heap, whichever collector keeps it: its ranges, its types, and walks over its objects.
 *
 * A back end lists ranges, reads types and has the loop that scans one range (heap_scanner.h). The
 * rest is shared. Whatever reads objects needs a core, a target that is held, or an instant of one
 * that has gone on (live_heap.h). Ranges, type records and names stay usable without. */
#pragma once

#include <pthread.h>

#include "runtime/cache.h"
#include "target/activity.h"
#include "target/guard.h"
#include "target/instant.h"

enum {
    CP_OBJECT_ALIGNMENT = 8,
    CP_GENERATION_MAX = 8,
    CP_WORKER_MAX = 16,
};

/* ---- Ranges ---- */

/* The unit of work of a scan. It holds whole objects, and can be scanned on its own. */
struct cp_heap_range {
    struct cp_range range;
    uint32_t generation; /* indexes the back end's `generation_names` */
    uint32_t form;       /* the back end's own: which loop scans it */
    uint64_t detail;     /* the back end's own */
};

typedef CP_VECTOR(struct cp_heap_range) cp_heap_ranges;

/* ---- Types ---- */

enum cp_heap_type_flags {
    CP_HEAP_TYPE_FREE = 1 << 0,   /* fills a hole; scans count its bytes and never list it */
    CP_HEAP_TYPE_STRING = 1 << 1, /* its elements are UTF-16 */
    CP_HEAP_TYPE_ARRAY = 1 << 2,
};

/* `count` references in a row. */
struct cp_slot_run {
    uint32_t offset, count;
};

struct cp_heap_type {
    uint64_t id;    /* what an object's type word holds, less the collector's marks */
    uint32_t index; /* in `cp_heap.types`; types are numbered as they are met */
    uint32_t flags; /* enum cp_heap_type_flags */
    uint32_t base_size;

    /* Zero but for arrays and strings. The length is 32 bits wide. */
    uint32_t element_size, length_offset, elements_offset;

    /* Where the references are, in ascending order: from the start of the object or, if it has
     * elements, of each element. They lie within `base_size` or `element_size`. */
    const struct cp_slot_run *runs;
    uint32_t run_count;

    /* The object that every instance keeps alive because its type can be unloaded, or 0. */
    uint64_t loader_object;

    /* Instances of one type may differ in what they are, by the word at this offset. Scans then
     * list each under a variant: a type of its own, with an id that the back end invents. */
    uint32_t variant_offset;
    uint64_t shared_id;    /* for a variant, what its instances' type word holds; else 0 */
    uint64_t variant_word; /* and a word that picks it */

    /* Kept by cp_heap_type_name(). */
    const char *name;
    struct cp_once naming;

    /* Among the types that it stands for; kept by cp_heap_namesake(). 0 for a variant. */
    uint64_t lowest_id;
};

/* ---- What a scan yields ---- */

struct cp_heap_object {
    uint64_t address;
    uint64_t size;      /* as the runtime's own tools count it; alignment may add to it */
    uint32_t type;      /* an index in `cp_heap.types` */
    uint32_t edges_end; /* in its batch; its edges start where those before it end */
};

/* The slot of the edge to a type's `loader_object`. No reference lies in an object's first word. */
enum {
    CP_SLOT_OF_LOADER = 0
};

/* Part of one range, in address order. It lasts only for the call. */
struct cp_heap_batch {
    unsigned worker; /* below `cp_heap.worker_count` */
    size_t range;    /* its index; one worker yields all batches of a range, in order */
    const struct cp_heap_object *objects;
    size_t object_count;

    /* References that are not null, unchecked. A big object's go on in the next batches, where they
     * come first: `carried_edges` belong to the last object that an earlier batch listed. */
    const uint64_t *edges;
    const uint32_t *slots; /* where in its object each edge is, in units of CP_POINTER_SIZE */
    size_t edge_count, carried_edges;

    /* Bytes at hand, which hold most of these objects. */
    uint64_t window_address;
    struct cp_span window;

    const struct cp_heap_type *const *types; /* by index; those of this batch's objects are set */
};

enum cp_damage_kind {
    CP_DAMAGE_TYPE_WORD, /* `value` is no type */
    CP_DAMAGE_SIZE,      /* `value` is a size that cannot be */
    CP_DAMAGE_UNREADABLE,
};

/* Bytes that a scan had to step over. */
struct cp_heap_damage {
    struct cp_range range; /* from the damaged object to the next sound one, or its range's end */
    enum cp_damage_kind kind;
    uint64_t value;
    uint64_t previous; /* the object before it in its range, or 0 */
};

struct cp_tally {
    uint64_t count, bytes;
};

enum cp_scan_mode {
    CP_SCAN_CENSUS,  /* no batches; fills in `cp_heap.census` */
    CP_SCAN_OBJECTS, /* batches without edges */
    CP_SCAN_EDGES,
};

/* Runs on several threads at once, the caller's among them, so it must leave the runtime, its notes
 * and its arena alone. A failure ends the scan; it need not be described if memory ran out. */
typedef cp_status cp_batch_visitor(void *context, const struct cp_heap_batch *batch,
                                   struct clrpeek_error *error);

struct cp_scan {
    enum cp_scan_mode mode;
    const char *activity; /* for progress, such as "reading the heap" */
    cp_batch_visitor *visit;
    void *context;
    bool takes_census;   /* whatever the mode */
    bool expects_damage; /* the caller reports damage itself; otherwise it is noted as a gap */

    /* For a survey's own workers. */
    bool lists_gaps, stops_at_damage;
};

/* ---- The heap ---- */

enum cp_heap_state {
    CP_HEAP_AT_REST,
    CP_HEAP_ALLOCATING, /* a thread may be halfway through making an object */
    CP_HEAP_SUSPENDED,  /* threads are stopped for a collection, which is moving nothing just now */
    CP_HEAP_CONCURRENT, /* a background collection: dead objects may refer to freed ones */
    CP_HEAP_COLLECTING, /* objects may be half moved */
};

struct cp_survey;

/* For a heap that is read after its stop; see live_heap.h and heap_later.h. Otherwise it is zero.
 */
struct cp_heap_later {
    struct cp_instant *instant;
    const struct clrpeek_error *refusal; /* why the instant has no objects at all, or NULL */
    bool is_surveyed;                    /* else all of it was copied, and nothing below is set */
    struct cp_survey *survey;            /* until its gaps have joined `unused` */
    uint64_t lost_bytes;                 /* new pages that no hash or copy has as they were */
    bool was_restless; /* pages changed, or the program collected, before the stop */
    struct cp_activity activity;
    _Atomic bool is_overtaken; /* by a full collection */
};

struct cp_heap {
    struct cp_runtime *runtime;
    enum cp_heap_state state;
    unsigned worker_count;
    bool lacks_ranges; /* the collector's records are damaged */

    /* While it is opened: a listing since which no collection has begun, or NULL. The back end may
     * take from it what only a collection changes. */
    const struct cp_heap *precedent;

    /* The back end fills these in. They are then sorted, and do not overlap. */
    cp_heap_ranges ranges;
    cp_range_set reserved; /* all address space of the collector's, used or not */
    cp_range_set unused;   /* free space that cannot be walked, such as threads have yet to fill */
    struct cp_range bookkeeping; /* its card tables and the like; may be empty */
    const char *collector;       /* such as "server, regions" */

    struct cp_guard guard;          /* a scan is overtaken unless this holds after each read */
    struct cp_page_watch *glimpses; /* is shown the pages that a scan reads; may be NULL */
    struct cp_heap_later later;

    /* Every type met so far. Do not look during a scan; a batch has its own list. */
    CP_VECTOR(struct cp_heap_type *) types;

    /* Of the last scan. */
    CP_VECTOR(struct cp_heap_damage) damage; /* by address */

    /* Of the last census, by type index. Types that were met later have no entry. */
    CP_VECTOR(struct cp_tally) census[CP_GENERATION_MAX];
    uint64_t free_bytes[CP_GENERATION_MAX];

    struct cp_scarce *scarce; /* kept by analysis/instances.c */

    /* Private. */
    const struct cp_kept_notes *notes; /* of listing the ranges */
    bool is_divided;
    bool has_census;
    bool is_census_plain; /* a scan for nothing else would find the same damage */
    struct cp_notes census_notes;
    pthread_mutex_t lock;
    struct cp_map types_by_id, types_by_name;
    struct cp_heap_finder *finder;
};

struct cp_scanner;

struct cp_heap_ops {
    const char *const *generation_names; /* youngest first; NULL ends the list */
    uint32_t marked_generations; /* how many of the first it may itself mark MADV_DONTDUMP */
    uint32_t frozen_generations; /* a bit for each whose objects are never collected */

    /* For reading while the target runs; see heap_survey.h. */
    uint32_t young_generations; /* their objects move in any collection */
    cp_status (*create_survey)(struct cp_runtime *runtime, const struct cp_watch *terms,
                               struct cp_survey **survey, struct clrpeek_error *error);
    /* Sets an address for each enum cp_survey_word. */
    cp_status (*find_counts)(struct cp_runtime *runtime, uint64_t *addresses,
                             struct clrpeek_error *error);

    /* Only for gap_survey.h. */
    uint32_t direct_generations; /* old ones in which the program itself allocates */
    uint32_t static_generations; /* direct ones whose objects may hold static variables */

    /* May be NULL. Does what can be done before the target stops; there is no snapshot yet. */
    void (*prepare)(struct cp_runtime *runtime);

    /* Runs during the pause, before any other, and perhaps on many snapshots: it reads little. */
    enum cp_heap_state (*state)(struct cp_runtime *runtime);

    /* A bit for each generation that some thread was perhaps halfway through changing. Whatever
     * the program can reach is whole even there, but the bytes around it may be anything. */
    uint32_t (*unsettled_generations)(const struct cp_heap *heap);

    /* Fills in `ranges`, `reserved`, `unused` and `collector`. Local damage is noted as a gap. */
    cp_status (*open)(struct cp_runtime *runtime, struct cp_heap *heap,
                      struct clrpeek_error *error);

    /* Fills in all but `index` and `name`, or fails if `type->id`, which may be any bits, is no
     * type. Calls never overlap, and each has a cache scope, so it may use the snapshot and the
     * arena. */
    cp_status (*read_type)(struct cp_runtime *runtime, struct cp_heap_type *type,
                           struct clrpeek_error *error);

    /* NULL, with a gap noted, if it cannot be had. The target may have resumed. */
    const char *(*type_name)(struct cp_runtime *runtime, uint64_t id);

    /* The id of the variant for an instance that has `word` at its type's `variant_offset`. Calls
     * overlap neither one another nor those of `read_type`. NULL if no type has variants. */
    uint64_t (*variant_of)(struct cp_runtime *runtime, uint64_t id, uint64_t word);

    /* Runs on several threads at once; see heap_scanner.h. It starts at `from`, which is the start
     * of the range or an object that an earlier scan listed. */
    void (*scan)(struct cp_scanner *scanner, const struct cp_heap_range *range, uint64_t from);

    /* NULL if ranges are small. The first address `within` a range at which an object seems to
     * start, or 0. It may be wrong; see heap_split.h. It runs on several threads at once. */
    uint64_t (*guess_object)(struct cp_scanner *scanner, const struct cp_heap_range *range,
                             struct cp_range within);

    /* May be NULL. Calls cp_heap_type_of() on every type, so that those with no instance are
     * audited too. */
    void (*list_types)(struct cp_heap *heap);

    /* May be NULL. What is wrong with the runtime's record of a type whose instances can still be
     * walked, or NULL if nothing is. Verification reports it with those instances. */
    const char *(*audit_type)(struct cp_runtime *runtime, const struct cp_heap_type *type);
};

/* The snapshot's heap, made on first use and freed with its arena. The first call needs a frozen
 * snapshot, and notes a gap if a collection is under way. */
CP_CHECKED cp_status cp_heap_get(struct cp_runtime *runtime, struct cp_heap **heap,
                                 struct clrpeek_error *error);

/* The same, sooner. `precedent` may be NULL; see struct cp_heap. */
CP_CHECKED cp_status cp_heap_get_like(struct cp_runtime *runtime, const struct cp_heap *precedent,
                                      struct cp_heap **heap, struct clrpeek_error *error);

/* For a survey's own runtime: makes its heap, or lists the ranges anew and keeps the types. */
CP_CHECKED cp_status cp_heap_list_again(struct cp_runtime *runtime, struct clrpeek_error *error);

/* For the parts of an object that never change, such as a string's text. Any thread may read it. */
struct cp_memory *cp_heap_lasting_memory(const struct cp_heap *heap);

/* Gives `census` an entry for each type. False when memory runs out. */
CP_CHECKED bool cp_heap_extend_census(struct cp_heap *heap);

/* For a census that no scan took: notes the damage, and keeps it with the scope's notes. */
void cp_heap_conclude_census(struct cp_heap *heap, const struct cp_scope *scope);

/* Cuts ranges that would keep other workers waiting, which takes a walk over them. It changes
 * `ranges` and `worker_count`, so it comes before whatever is laid out by those. Only the first
 * call does anything, and a scan in the mode CP_SCAN_CENSUS counts as one. */
CP_CHECKED cp_status cp_heap_divide(struct cp_heap *heap, struct clrpeek_error *error);

/* Walks every range, on all cores. It shows progress, and fails if it is cancelled or the budget
 * for the pause runs out. Damage is no failure. */
CP_CHECKED cp_status cp_heap_scan(struct cp_heap *heap, const struct cp_scan *scan,
                                  struct clrpeek_error *error);

/* Fills in `census` and `free_bytes`. That takes a scan unless an earlier one will do. */
CP_CHECKED cp_status cp_heap_take_census(struct cp_heap *heap, const char *activity,
                                         struct clrpeek_error *error);

/* The instances of a type, by the last census. */
uint64_t cp_heap_count_of(const struct cp_heap *heap, uint32_t type);

/* Adds the ranges of the generations that have their bit set. False when memory runs out. */
CP_CHECKED bool cp_heap_add_ranges(cp_range_set *set, const struct cp_heap *heap,
                                   uint32_t generations);

/* NULL if the address is in none. */
const struct cp_heap_range *cp_heap_range_at(const struct cp_heap *heap, uint64_t address);

/* The object that starts at `address` or holds it; else CLRPEEK_NOT_FOUND, and the message says
 * what is there. The first call for a range scans it, and later ones a few kilobytes. */
CP_CHECKED cp_status cp_heap_find_object(struct cp_heap *heap, uint64_t address,
                                         struct cp_heap_object *object,
                                         struct clrpeek_error *error);

/* NULL if `id` is no type. Any thread may call it. */
const struct cp_heap_type *cp_heap_type_of(struct cp_heap *heap, uint64_t id);

/* The same for an instance of `type` that has `word` at its `variant_offset`. */
const struct cp_heap_type *cp_heap_variant_of(struct cp_heap *heap, const struct cp_heap_type *type,
                                              uint64_t word);

/* Never NULL: a type whose name cannot be had is named after its id. */
const char *cp_heap_type_name(struct cp_heap *heap, uint32_t index);

/* Each load context or domain has types of its own, which people think of as one. This gives the
 * index of the type that stands for all of that name. */
uint32_t cp_heap_namesake(struct cp_heap *heap, uint32_t index);
