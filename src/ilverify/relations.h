/* How types relate (ECMA-335 I.8.7 and III.1.8.1.2). Where a missing reference hides the answer,
 * it is the one that lets the code pass, and the worker's `met_unknown` is set. */
#pragma once

#include "ilverify/types.h"

/* Makes a type, or a method of it, the meaning of variables and the origin of accesses. */
void cp_il_enter_scope(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t method);

/* NULL for System.Object and interfaces. A circle ends in the damaged type. */
struct cp_il_type *cp_il_base_of(struct cp_il_worker *worker, struct cp_il_type *type);

/* Those of its bases and of its interfaces too. */
struct cp_il_types cp_il_interfaces_of(struct cp_il_worker *worker, struct cp_il_type *type);

/* Whether an object of class `type`, or a boxed value of it, is a `target`. */
bool cp_il_is_subtype(struct cp_il_worker *worker, struct cp_il_type *type,
                      struct cp_il_type *target);

/* Whether a value of `type` is a `target` as it stands, with no boxing or change of size. */
bool cp_il_is_compatible(struct cp_il_worker *worker, struct cp_il_type *type,
                         struct cp_il_type *target);

/* Whether the two differ at most in sign, or as an enum does from its number. */
bool cp_il_same_storage(struct cp_il_worker *worker, struct cp_il_type *a, struct cp_il_type *b);

/* The closest type that objects of both classes are. */
struct cp_il_type *cp_il_common_type(struct cp_il_worker *worker, struct cp_il_type *a,
                                     struct cp_il_type *b);

/* True of a variable that is constrained to be one, too. */
bool cp_il_is_reference(struct cp_il_worker *worker, struct cp_il_type *type);

bool cp_il_is_ref_struct(struct cp_il_type *type);

/* The flags of a variable of the scope. */
uint32_t cp_il_variable_flags(struct cp_il_worker *worker, const struct cp_il_type *variable);

/* The type that a GenericParamConstraint row names. */
struct cp_il_type *cp_il_constraint(struct cp_il_worker *worker, const struct cp_rows *constraints,
                                    uint32_t index);
