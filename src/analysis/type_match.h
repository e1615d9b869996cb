/* Whether a type is the one that a user asked for. */
#pragma once

/* From worst to best. A command takes the types that match best. */
enum cp_type_match {
    CP_TYPE_MATCH_NONE,
    CP_TYPE_MATCH_DEFINITION, /* `List` for any `List<T>` */
    CP_TYPE_MATCH_SHORT,      /* `List<Order>`: namespaces and outer types are left out */
    CP_TYPE_MATCH_EXACT,
};

/* Spaces do not count, and `System.Int32` is a short match for `int`. */
enum cp_type_match cp_type_match(const char *name, const char *wanted);
