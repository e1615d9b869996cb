/* The names that Roslyn, mcs and fsc give to what they generate, such as `<Add>b__3_0`. */
#pragma once

#include "base/common.h"

/* Compilers refuse longer names, so no more of one is looked at. */
enum {
    CP_NAME_MAX = 1024
};

/* Part of a string, with no NUL of its own. */
struct cp_name_part {
    const char *start;
    size_t length;
};

struct cp_name_part cp_name_whole(const char *name);
bool cp_name_is(struct cp_name_part part, const char *name);

enum cp_generated_kind {
    CP_GENERATED_NONE,
    /* Methods */
    CP_GENERATED_LAMBDA,
    CP_GENERATED_LOCAL_FUNCTION,
    CP_GENERATED_FINALLY, /* a finally block of an iterator */
    CP_GENERATED_MAIN,    /* top-level statements, or what calls an async Main */
    /* Types */
    CP_GENERATED_CLOSURE,
    CP_GENERATED_STATE_MACHINE,
};

static inline bool cp_generated_is_function(enum cp_generated_kind kind)
{
    return kind == CP_GENERATED_LAMBDA || kind == CP_GENERATED_LOCAL_FUNCTION;
}

struct cp_generated_name {
    enum cp_generated_kind kind;
    /* The method that it was made for; may be empty. In a type's name, '-' stands for '.'. */
    struct cp_name_part owner;
    struct cp_name_part local_function;
    /* Roslyn numbers a type's members, and marks all that it makes for one with that number. */
    bool has_ordinal;
    uint32_t ordinal;
};

struct cp_generated_name cp_generated_name_parse(struct cp_name_part name);

/* F# names a closure or a state machine after its binding and line: `load@12-1` gives `load`. Any
 * other type gives nothing. */
struct cp_name_part cp_fsharp_owner(struct cp_name_part type);
