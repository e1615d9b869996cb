/* Static fields as the assemblies declare them. That is all there is of a class which the program
 * has not used yet, and of a field whose bytes lie in the assembly. */
#pragma once

#include "analysis/values/reader.h"

/* Visits those of the user's modules, or with `of_all` those of every module and of generic
 * definitions too. A record has no `holder`. */
CP_CHECKED cp_status cp_declared_statics_visit(struct cp_runtime *runtime, bool of_all,
                                               cp_static_visitor *visit, void *context,
                                               struct clrpeek_error *error);

/* The name of such a field's type, or NULL. */
const char *cp_declared_static_type(struct cp_runtime *runtime, const struct cp_static *field);

/* For one that `is_in_image`: a number, or else its bytes. */
struct clrpeek_value *cp_declared_static_value(struct cp_value_reader *reader,
                                               const struct cp_static *field);

/* A struct that is only so many bytes, which are in `bytes` or else at `address`. */
struct clrpeek_value *cp_value_of_bytes(struct cp_value_reader *reader, uint64_t address,
                                        const uint8_t *bytes, uint32_t size);
