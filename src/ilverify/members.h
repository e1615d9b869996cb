/* Methods and fields: finding them, and the rules for naming them and types. */
#pragma once

#include "ilverify/relations.h"

struct cp_il_member {
    const char *name;
    struct cp_il_type *owner;        /* the instance that declares it */
    struct cp_il_type *signature;    /* with generic arguments filled in; a field's is its type */
    struct cp_il_type *arguments;    /* the list that a generic method is given, or NULL */
    struct cp_il_type *spelt_owner;  /* as the token names it; NULL for a definition's token */
    struct cp_definition definition; /* zeroed for an array's method, and if it was not found */
    uint32_t flags;
    bool is_field, is_constructor;
    bool is_unknown;       /* a reference is missing, so `flags` is a guess */
    enum cp_il_rule fault; /* what is wrong with the token itself */
    const char *full_name;
};

/* A Field, MethodDef, MemberRef or MethodSpec of the module being checked; else NULL. */
struct cp_il_member *cp_il_member_of(struct cp_il_worker *worker, uint32_t token);

/* The methods or fields of a definition that have one name. */
struct cp_il_namesake {
    uint32_t token;
    struct cp_il_namesake *next;
};

/* May hold members of other names too. */
const struct cp_il_namesake *cp_il_namesakes(struct cp_il_worker *worker, struct cp_definition type,
                                             const char *name, bool fields);

/* As its definition states it. */
struct cp_il_type *cp_il_declared_signature(struct cp_il_worker *worker,
                                            struct cp_definition member);

const char *cp_il_member_name(struct cp_il_worker *worker, struct cp_il_member *member);

struct cp_il_fault {
    enum cp_il_rule rule;
    const char *expected, *found;
};

#define CP_IL_NO_FAULT ((struct cp_il_fault){.rule = CP_RULE_NONE})

/* Whether it is well formed in the worker's scope, and meets its constraints (constraints.c). */
struct cp_il_fault cp_il_type_fault(struct cp_il_worker *worker, struct cp_il_type *type);
struct cp_il_fault cp_il_member_fault(struct cp_il_worker *worker, struct cp_il_member *member);

/* From the worker's scope (access.c). `instance` is the class of the object used, or NULL. */
bool cp_il_can_access_type(struct cp_il_worker *worker, struct cp_il_type *type);
bool cp_il_can_access_member(struct cp_il_worker *worker, const struct cp_il_member *member,
                             struct cp_il_type *instance);
