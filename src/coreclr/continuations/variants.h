/* Telling continuations apart by the await that made them.
 *
 * A runtime-async method that suspends saves its variables in a continuation. The runtime makes one
 * type for each layout of references (vm/asynccontinuations.cpp), which unrelated methods share, so
 * only an instance's ResumeInfo says whose it is. Each pair of a type and a ResumeInfo therefore
 * gets an id of our own, a variant, which serves wherever a type's handle does. */
#pragma once

#include "coreclr/types.h"
#include "runtime/values.h"

/* The id for an instance of the continuation type `handle` that has this ResumeInfo. It is `handle`
 * itself if nothing more can be told, as of an instance that is not filled in yet. */
uint64_t cp_clr_variant_of(struct cp_runtime *runtime, uint64_t handle, uint64_t resume_info);

/* The await of such a variant, if it has been met already and is sound; else 0. */
uint64_t cp_clr_variant_known_pc(struct cp_clr *clr, uint64_t handle, uint64_t resume_info);

typedef CP_VECTOR(struct cp_field) cp_clr_saved_fields;

/* Fills an empty list with a field for each variable that a variant holds, and for each other
 * reference. If some variables are not known, `*problem` says why. It fails only for want of
 * memory. */
CP_CHECKED cp_status cp_clr_variant_fields(struct cp_clr *clr, const struct cp_clr_type *type,
                                           cp_clr_saved_fields *fields, const char **problem);
