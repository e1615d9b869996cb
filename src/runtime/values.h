/* What is inside objects and frames: the shapes of types, and where variables live.
 *
 * A type id is what an object's type word holds, or any id that these calls gave out; a back end
 * may invent ids for types that have no such word. Records last as long as the snapshot. Shapes
 * come from the runtime's type records alone, so they may be asked for after the target resumes. */
#pragma once

#include "base/text.h"
#include "runtime/class_library.h"

enum {
    CP_NESTING_MAX = 64, /* of structs within structs */
};

enum cp_slot_kind {
    CP_SLOT_UNKNOWN,
    CP_SLOT_BOOLEAN,
    CP_SLOT_CHARACTER,
    CP_SLOT_SIGNED,
    CP_SLOT_UNSIGNED,
    CP_SLOT_FLOAT,
    CP_SLOT_POINTER,   /* unmanaged; also a native integer */
    CP_SLOT_BYREF,     /* a managed pointer */
    CP_SLOT_REFERENCE, /* to an object */
    CP_SLOT_STRUCT,
};

/* What a field, element or variable holds. An enum has the kind of its integer, and a `type`. */
struct cp_slot {
    enum cp_slot_kind kind;
    uint32_t size;                /* 0 if unknown */
    uint64_t type;                /* of a struct or enum, if it is loaded; may be 0 for the rest */
    const char *type_name;        /* as declared, or NULL */
    const struct cp_slot *target; /* what a byref points to, or NULL */
};

struct cp_field {
    const char *name; /* as in the metadata */
    uint32_t offset;  /* from the address of an object, or from the start of an unboxed struct */
    struct cp_slot slot;
    const char *declared_by; /* the name of the type, for an inherited field */
    enum cp_field_id id;     /* its row in the class library's table, if it has one */
};

struct cp_enumerator {
    const char *name;
    uint64_t value; /* zero-extended */
};

enum cp_shape_kind {
    CP_SHAPE_CLASS,
    CP_SHAPE_STRUCT, /* also a primitive or an enum */
    CP_SHAPE_ARRAY,
    CP_SHAPE_STRING,
};

struct cp_shape {
    enum cp_shape_kind kind;
    uint64_t type, parent;
    const char *name; /* spelt as in C#, or NULL */
    /* As in the metadata: "System.Collections.Generic" and "List`1". Never NULL. */
    const char *name_space, *definition;
    enum clrpeek_origin origin; /* of the module that defines it; unknown for an array */

    /* Instance fields: the base class's first, and each class's in the order of declaration. */
    const struct cp_field *fields;
    size_t field_count;
    /* Among them, those of the state machine that a C# compiler makes of an async method. Both are
     * NULL for any other type. */
    const struct cp_field *async_state, *async_builder;
    /* For a continuation, why some of the variables that it saves are no fields here; else NULL. */
    const char *unknown_variables;

    /* The bytes that an instance takes on the heap, without its elements and before rounding. */
    uint32_t base_size;
    /* From the address of an object to its first element or character, or to a box's contents. */
    uint32_t data_offset;
    uint32_t length_offset; /* of an array's or string's 32-bit count of elements */
    uint32_t rank;
    /* An array's element, a string's character, or the struct itself as a box holds it. */
    struct cp_slot element;

    uint32_t repeats; /* an inline array holds its one field so many times; 0 for other types */
    bool is_enum, is_flags;
    const struct cp_enumerator *enumerators;
    size_t enumerator_count;

    /* Sets of ids in the class library's table: the types that it is or derives from, and the
     * fields that those must have but it lacks. See runtime/objects.h. */
    uint64_t known_types[CP_TYPE_COUNT / 64 + 1], missing_fields[CP_FIELD_COUNT / 64 + 1];
};

struct cp_dimension {
    uint32_t length;
    int32_t lower_bound;
};

enum cp_place_kind {
    CP_PLACE_NONE, /* optimised away, or not yet set */
    CP_PLACE_MEMORY,
    CP_PLACE_REGISTER,
    CP_PLACE_UNREADABLE, /* it has a value, which the snapshot lacks */
};

struct cp_place {
    enum cp_place_kind kind;
    uint64_t address;          /* in memory */
    uint64_t bits;             /* in a register: its value in this frame */
    const char *register_name; /* static */
    bool references_are_stale; /* the collector does not update any that are here */
    struct cp_range stack;     /* but those into this range have no need of it */
};

struct cp_variable {
    const char *name; /* NULL if the metadata or the symbols give none */
    enum clrpeek_variable_role role;
    uint32_t index; /* among the arguments without `this`, or among the locals */
    struct cp_slot slot;
    struct cp_place place;
};

/* A static field of a loaded class. All that it points to lasts as long as the current question. */
struct cp_static {
    const char *owner; /* the class, spelt as in C# */
    const char *name;  /* as in the metadata */
    enum clrpeek_origin origin;
    bool is_per_thread;
    bool is_in_image;    /* its bytes, or its first ones, are in the assembly (ECMA-335 II.16.3) */
    const char *domain;  /* the name of its application domain, unless that is the root one */
    const char *problem; /* why it cannot be located, or NULL */

    /* The back end's own. */
    uint64_t holder;
    const void *detail;
};

struct cp_static_place {
    uint64_t address; /* of the reference, number or struct; 0 if it has no storage yet */
    enum clrpeek_static_state state;
};

/* Each record lasts only for the call, but its strings last as long as the snapshot. A failure ends
 * the visit. */
typedef cp_status cp_variable_visitor(void *context, const struct cp_variable *variable);
typedef cp_status cp_trace_visitor(void *context, const struct clrpeek_frame *frame);
typedef cp_status cp_static_visitor(void *context, const struct cp_static *field);

/* The name is NULL if it is not known, which has been noted as a gap. */
typedef void cp_type_name_visitor(void *context, const char *name);

struct cp_value_ops {
    /* Fails unless `type` really is a type. Asking again costs a table look-up. */
    cp_status (*shape)(struct cp_runtime *runtime, uint64_t type, const struct cp_shape **shape,
                       struct clrpeek_error *error);

    /* Fills in the name, token and module of the first method so named that `type` declares, and
     * gives the image that holds it. NULL if there is none, or the metadata is missing. */
    const struct cp_image *(*find_method)(struct cp_runtime *runtime, uint64_t type,
                                          const char *name, struct clrpeek_frame *record);

    /* Visits the base classes of `type`, and the interfaces that it implements or inherits. An
     * array has those of System.Array, and not the generic ones. */
    cp_status (*supertypes)(struct cp_runtime *runtime, uint64_t type, cp_type_name_visitor *visit,
                            void *context, struct clrpeek_error *error);

    /* Visits the statics and thread statics that have storage or may get it. Damage is noted as a
     * gap, so it fails only if the visitor does or memory runs out. */
    cp_status (*list_statics)(struct cp_runtime *runtime, cp_static_visitor *visit, void *context);
    struct cp_slot (*static_slot)(struct cp_runtime *runtime, const struct cp_static *field);

    /* The calls below read objects, so they need a target that is held, or a core. */

    /* The object's type word without the collector's marks, or the id of its variant; see heap.h.
     */
    cp_status (*type_of)(struct cp_runtime *runtime, uint64_t object, uint64_t *type,
                         struct clrpeek_error *error);

    /* `thread` is given for a thread static, whose state is then left as it is. */
    cp_status (*locate_static)(struct cp_runtime *runtime, const struct cp_static *field,
                               const struct cp_os_thread *thread, struct cp_static_place *place,
                               struct clrpeek_error *error);

    /* Fills in `shape->rank` dimensions, which is at most CP_RANK_MAX. */
    cp_status (*dimensions)(struct cp_runtime *runtime, uint64_t array,
                            const struct cp_shape *shape, struct cp_dimension *dimensions,
                            struct clrpeek_error *error);

    /* The name of the method that a delegate with a single target calls, or NULL. */
    const char *(*delegate_method)(struct cp_runtime *runtime, uint64_t delegate);

    /* Visits the frames that an exception has passed through, innermost first. */
    cp_status (*exception_trace)(struct cp_runtime *runtime, uint64_t exception,
                                 cp_trace_visitor *visit, void *context,
                                 struct clrpeek_error *error);

    /* The thread's System.Threading.Thread, or 0 if it has none. */
    uint64_t (*thread_object)(struct cp_runtime *runtime, const struct cp_os_thread *thread);

    /* Visits `this`, the arguments, and the locals that are in scope. It is called during the walk,
     * for each frame of a method in turn. `record` is what `describe_frame` made of the frame. */
    cp_status (*frame_variables)(struct cp_runtime *runtime, const struct cp_frame *frame,
                                 const struct clrpeek_frame *record, cp_variable_visitor *visit,
                                 void *context, struct clrpeek_error *error);
};

/* ---- For any back end ---- */

/* The slot for a primitive, pointer or reference of ECMA-335, by its enum cp_element_type, without
 * a name. Other elements give CP_SLOT_UNKNOWN. */
struct cp_slot cp_slot_of_element(unsigned element);

/* Fills in `is_enum`, `is_flags` and the enumerators from the TypeDef of an enum. */
struct cp_metadata;
CP_CHECKED bool cp_shape_add_enumerators(struct cp_shape *shape, const struct cp_metadata *metadata,
                                         uint32_t token, struct cp_arena *arena);

/* Room for the fields of `base`, which may be NULL and whose fields are copied there, and for
 * `declared` more. NULL if memory runs out. */
struct cp_field *cp_shape_inherit_fields(const struct cp_shape *base, size_t declared,
                                         struct cp_arena *arena);

/* Looks a class or struct up in the class library's table, once its name and `field_count` are
 * set. `fields` are its own, and `base` may be NULL. */
void cp_shape_classify(struct cp_runtime *runtime, struct cp_shape *shape,
                       const struct cp_shape *base, struct cp_field *fields);

static inline bool cp_id_set_has(const uint64_t *set, unsigned id)
{
    return set[id / 64] >> id % 64 & 1;
}

/* Fills in `repeats`, for an inline array or a fixed buffer, once the fields are known. */
void cp_shape_find_repeats(struct cp_shape *shape, const struct cp_metadata *metadata,
                           uint32_t token);

/* Appends a field's name as the user wrote it: `Total` for `<Total>k__BackingField`. */
void cp_append_field_name(struct cp_text *text, const char *name);

/* Appends the path to the slot `offset` bytes into an object of `type`: `field.inner` or
 * `[12].value`. An array of several dimensions gives one flat index. It reads no object. False,
 * with nothing appended, if no field or element is there. */
bool cp_append_slot_name(struct cp_text *text, struct cp_runtime *runtime, uint64_t type,
                         uint64_t offset);
