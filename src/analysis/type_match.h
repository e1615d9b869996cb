/* Whether a type is the one that a user asked for. */
#pragma once

#include "base/error.h"

/* From worst to best. A command takes the types that match best. */
enum cp_type_match {
    CP_TYPE_MATCH_NONE,
    CP_TYPE_MATCH_WILDCARD,   /* `Shop.*` or `*Context` */
    CP_TYPE_MATCH_DEFINITION, /* `List`, `List<>` or List`1 for any `List<T>` */
    CP_TYPE_MATCH_SHORT,      /* `List<Order>`: namespaces and outer types are left out */
    CP_TYPE_MATCH_EXACT,
};

/* Spaces do not count, a `+` may stand for a dot, and `System.Int32` is a short match for `int`. */
enum cp_type_match cp_type_match(const char *name, const char *wanted);

/* The same for a field whose `name` is `Shop.Cache.hits`, and whose class is `owner`. The user may
 * have named the field with its class, or the class alone. */
enum cp_type_match cp_field_match(const char *name, const char *owner, const char *wanted);

/* Which of two names to suggest if none matches. `nearest` and the result may be NULL. */
const char *cp_type_nearer(const char *nearest, const char *name, const char *wanted);

/* Says that a heap, which may have been read only in part, has no such type. */
cp_status cp_type_fail_absent(const char *wanted, const char *nearest, bool is_whole,
                              struct clrpeek_error *error);
