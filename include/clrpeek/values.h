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
    CLRPEEK_VALUE_BOOLEAN = 3,   /* in `bits` */
    CLRPEEK_VALUE_CHARACTER = 4, /* a UTF-16 unit in `bits`, and as UTF-8 in `text` */
    CLRPEEK_VALUE_SIGNED = 5,    /* in `bits`, sign-extended. For an enum, `text` has its names */
    CLRPEEK_VALUE_UNSIGNED = 6,  /* likewise */
    CLRPEEK_VALUE_FLOAT = 7,     /* in `real`; `text` has the shortest digits that are exact */
    CLRPEEK_VALUE_POINTER = 8,   /* in `bits`; also a native integer */
    CLRPEEK_VALUE_STRING = 9,    /* in `text`; `length` counts its UTF-16 units */
    CLRPEEK_VALUE_STRUCT = 10,   /* `text` spells a decimal, DateTime, TimeSpan or Guid */
    CLRPEEK_VALUE_OBJECT = 11,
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
};

struct clrpeek_objects {
    const struct clrpeek_value *const *objects; /* by address */
    size_t object_count;
    uint64_t object_total;
};

/* These two need a core, or a snapshot that still holds its target. */

/* The object that starts at `address`, or holds it. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_object_show(struct clrpeek_snapshot *snapshot, uint64_t address,
                    const struct clrpeek_show_options *options,
                    const struct clrpeek_objects **objects, struct clrpeek_error *error);

/* The instances of the type with this name, whose namespace may be left out. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_instances_show(struct clrpeek_snapshot *snapshot, const char *type,
                       const struct clrpeek_show_options *options,
                       const struct clrpeek_objects **objects, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
