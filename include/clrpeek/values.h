/* The contents of objects and variables. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_VALUES_H
#define CLRPEEK_VALUES_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

struct clrpeek_frame;

enum clrpeek_value_kind {
    CLRPEEK_VALUE_UNREADABLE = 0,     /* `text` says why */
    CLRPEEK_VALUE_OPTIMISED_AWAY = 1, /* the compiled code keeps no value here */
    CLRPEEK_VALUE_NULL = 2,
    CLRPEEK_VALUE_BOOLEAN = 3,     /* in `bits` */
    CLRPEEK_VALUE_CHARACTER = 4,   /* a UTF-16 unit in `bits`, and as UTF-8 in `text` */
    CLRPEEK_VALUE_SIGNED = 5,      /* in `bits`, sign-extended. For an enum, `text` has its names */
    CLRPEEK_VALUE_UNSIGNED = 6,    /* likewise */
    CLRPEEK_VALUE_FLOAT = 7,       /* in `real`; `text` has the shortest digits that are exact */
    CLRPEEK_VALUE_POINTER = 8,     /* in `bits`; also a native integer */
    CLRPEEK_VALUE_STRING = 9,      /* in `text`; `length` counts its UTF-16 units */
    CLRPEEK_VALUE_STRUCT = 10,     /* `text` spells a decimal, a date, a time or a Guid */
    CLRPEEK_VALUE_OBJECT = 11,     /* `text` spells a Uri and the like, or a task's status */
    CLRPEEK_VALUE_SEQUENCE = 12,   /* an array, inline array or list, with `length` items */
    CLRPEEK_VALUE_DICTIONARY = 13, /* `length` items, each with a `key` */
    CLRPEEK_VALUE_DELEGATE = 14,   /* `length` items, each a call */
    CLRPEEK_VALUE_EXCEPTION = 15,  /* the message in `text`, and a trace */
    CLRPEEK_VALUE_CALL = 16,       /* the method in `text`, and a `target` unless it is static */
};

enum clrpeek_value_flags {
    CLRPEEK_VALUE_CLOSED = 1 << 0,   /* the limit of depth or size kept its contents out */
    CLRPEEK_VALUE_REPEATED = 1 << 1, /* its contents are given elsewhere in the same object */
    CLRPEEK_VALUE_CUT = 1 << 2,      /* it has more items or characters than are given */
};

struct clrpeek_value {
    uint32_t kind;           /* enum clrpeek_value_kind */
    uint32_t flags;          /* enum clrpeek_value_flags */
    const char *name;        /* of a field, or an index that is not plain, such as "[1,2]" */
    const char *declared_by; /* for an inherited field */
    const char *type;        /* an object's own type; otherwise the declared one */
    uint64_t object;         /* the address of an object or box, else 0 */
    uint64_t size;           /* of that object, in bytes */
    uint64_t bits;
    double real;
    const char *text;
    uint64_t length;
    const struct clrpeek_value *key, *target;
    const struct clrpeek_value *const *fields;
    size_t field_count;
    const struct clrpeek_value *const *items;
    size_t item_count;
    const struct clrpeek_frame *const *trace; /* innermost first */
    size_t trace_count;
};

enum clrpeek_variable_role {
    CLRPEEK_VARIABLE_THIS = 0,
    CLRPEEK_VARIABLE_ARGUMENT = 1,
    CLRPEEK_VARIABLE_LOCAL = 2,
};

/* For a variable that the compiler moved into a closure or a state machine. */
#define CLRPEEK_NO_INDEX UINT32_MAX

struct clrpeek_variable {
    uint32_t role;    /* enum clrpeek_variable_role */
    uint32_t index;   /* among the arguments without `this`, or among the locals */
    const char *name; /* a local has none without symbols */
    const char *type; /* as declared */
    uint64_t address; /* where it is in memory, or 0 */
    const char *register_name;
    const struct clrpeek_value *value; /* for a byref, what it refers to */
};

struct clrpeek_variables {
    const struct clrpeek_variable *const *variables;
    size_t variable_count;
    const char *problem; /* why some are missing, or NULL */
};

enum clrpeek_show_flags {
    /* Give the fields of collections, delegates, exceptions and the like, as of any other type. */
    CLRPEEK_SHOW_RAW = 1 << 0,
    /* Open no object, whatever the depth. Strings, boxed numbers and structs are still given. */
    CLRPEEK_SHOW_SHALLOW = 1 << 1,
    /* A type's name stands for its subclasses and implementers too. */
    CLRPEEK_SHOW_SUBTYPES = 1 << 2,
    /* Also tell which objects are alive, which reads the graph; see <clrpeek/graph.h>. What keeps
     * that from being known leaves the answer complete. */
    CLRPEEK_SHOW_LIVENESS = 1 << 3,
    /* The address is where an object starts, so the heap need not be searched for it. */
    CLRPEEK_SHOW_AT_START = 1 << 4,
    /* Only count the instances of a type. */
    CLRPEEK_SHOW_COUNT = 1 << 5,
    /* With CLRPEEK_SHOW_LIVENESS: read the graph with CLRPEEK_GRAPH_RESUME. */
    CLRPEEK_SHOW_RESUME = 1 << 6,
};

#define CLRPEEK_SHOW_DEPTH_MAX 32
#define CLRPEEK_SHOW_CHARACTERS_MAX 16777216

struct clrpeek_show_options {
    size_t size;
    uint64_t flags;            /* enum clrpeek_show_flags */
    uint32_t depth;            /* levels of objects to open; 1 is the object alone. Default 2 */
    uint32_t max_items;        /* of the object itself. Default 100 */
    uint32_t max_nested_items; /* of a collection inside it. Default 10 */
    uint32_t max_characters;   /* of each string. Default 1000 */
    uint64_t max_objects;      /* of a type. Default 10 */
    uint64_t memory_limit;     /* for the graph, as in struct clrpeek_graph_options */
};

struct clrpeek_objects {
    const struct clrpeek_value *const *objects; /* by address */
    size_t object_count;
    uint64_t object_total;

    /* With CLRPEEK_SHOW_LIVENESS, an enum clrpeek_liveness for each of `objects`; else NULL. The
     * two counts are out of `object_total`, and the rest are unknown. */
    const uint32_t *liveness;
    uint64_t rooted_total, garbage_total;
    const char *liveness_problem; /* why any are unknown, or NULL */
};

/* All the calls below need a core, or a snapshot that still holds its target. */

/* The object that starts at `address`, or holds it. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_object_show(struct clrpeek_snapshot *snapshot, uint64_t address,
                    const struct clrpeek_show_options *options,
                    const struct clrpeek_objects **objects, struct clrpeek_error *error);

/* The instances of the type with this name, whose namespace may be left out. A `*` stands for any
 * text. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_instances_show(struct clrpeek_snapshot *snapshot, const char *type,
                       const struct clrpeek_show_options *options,
                       const struct clrpeek_objects **objects, struct clrpeek_error *error);

/* ---- Subclasses and interfaces ---- */

/* It remembers each type that it has met. It is an answer: free it with clrpeek_answer_free(). */
struct clrpeek_type_filter;

/* `type` is spelt as for clrpeek_instances_show(), and may name a base class or an interface. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_type_filter_make(struct clrpeek_snapshot *snapshot, const char *type,
                         const struct clrpeek_type_filter **filter, struct clrpeek_error *error);

enum clrpeek_kinship {
    CLRPEEK_KINSHIP_UNKNOWN = 0, /* the snapshot's diagnostics say why */
    CLRPEEK_KINSHIP_NO = 1,
    CLRPEEK_KINSHIP_YES = 2,
};

/* Whether the object that starts at `address` is of the filter's type, derives from it or
 * implements it. Variance is not considered. CLRPEEK_NOT_FOUND outside the heap. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_object_is_a(const struct clrpeek_type_filter *filter, uint64_t address,
                    enum clrpeek_kinship *kinship, struct clrpeek_error *error);

/* ---- The items of a collection, a batch at a time ---- */

struct clrpeek_items {
    /* A dictionary's have a `key`, and a delegate's are calls. */
    const struct clrpeek_value *const *items;
    size_t item_count;
    uint64_t first;   /* the position of the first of them */
    uint64_t length;  /* of the whole collection */
    const void *rest; /* for the next call, and valid until this answer is freed; NULL at the end */
};

struct clrpeek_items_options {
    size_t size;
    uint64_t flags;   /* none yet */
    uint64_t address; /* where the collection starts */
    const void *from; /* or else the `rest` of an earlier answer of this snapshot */
    /* How to read each item. Its `max_items` is the size of a batch. May be NULL. */
    const struct clrpeek_show_options *show;
};

/* CLRPEEK_NOT_FOUND outside the heap, and CLRPEEK_UNSUPPORTED for an object that is no array,
 * delegate or collection that is known. One that cannot be read has no items, and is partial. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_items_read(struct clrpeek_snapshot *snapshot, const struct clrpeek_items_options *options,
                   const struct clrpeek_items **items, struct clrpeek_error *error);

/* ---- Statics ---- */

enum clrpeek_static_state {
    CLRPEEK_STATIC_UNKNOWN = 0, /* `value` is unreadable, and says why */
    CLRPEEK_STATIC_INITIALISED = 1,
    /* Its class has not been used yet, or its static constructor has not finished. */
    CLRPEEK_STATIC_UNINITIALISED = 2,
    CLRPEEK_STATIC_FAILED = 3, /* its static constructor threw */
    CLRPEEK_STATIC_UNSET = 4,  /* a thread static that is zero or null on every thread */
};

struct clrpeek_static {
    const char *name;          /* `Shop.Cache.hits` */
    const char *owner, *field; /* its two parts */
    const char *type;          /* as declared; may be NULL */
    const char *domain;        /* on Mono, its application domain unless that is the root one */
    uint32_t origin;           /* of its class: enum clrpeek_origin */
    uint32_t state;            /* enum clrpeek_static_state */
    uint32_t is_per_thread;
    /* A thread static is listed for each thread on which it is not zero or null. */
    int32_t tid;
    uint64_t ordinal; /* tells fields of one name apart; the same in answers for the same `name` */
    /* NULL if it is not initialised, and nothing has been stored in it. */
    const struct clrpeek_value *value;
};

struct clrpeek_statics {
    const struct clrpeek_static *const *statics; /* by class, then as declared, then by thread */
    size_t static_count;
    uint64_t omitted_count; /* of fields, past `max_fields` */
};

enum clrpeek_statics_flags {
    /* The user's classes are listed even if they are not loaded. If nothing has the name, look
     * among all other such classes too. */
    CLRPEEK_STATICS_SEARCH_UNLOADED = 1 << 0,
};

struct clrpeek_statics_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_statics_flags */
    /* A class, or `Class.field`. Namespaces may be left out, and `*` is any text. NULL for all. */
    const char *name;
    uint64_t max_fields;                     /* 0 for all */
    const struct clrpeek_show_options *show; /* how to read each value; may be NULL */

    /* May be NULL. It is asked before a field is read, and sees only the names and the origin. */
    int (*is_wanted)(void *context, const struct clrpeek_static *field);
    void *context;
};

/* Static and thread-static fields of any type, but no constants. Finding none is no failure. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_statics_find(struct clrpeek_snapshot *snapshot,
                     const struct clrpeek_statics_options *options,
                     const struct clrpeek_statics **statics, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
