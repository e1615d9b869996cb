/* Base classes and interfaces, for struct cp_value_ops. */
#pragma once

#include "runtime/values.h"

cp_status cp_clr_supertypes(struct cp_runtime *runtime, uint64_t type, cp_type_name_visitor *visit,
                            void *context, struct clrpeek_error *error);
