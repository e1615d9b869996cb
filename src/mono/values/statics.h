/* Static fields of any type, for struct cp_value_ops. */
#pragma once

#include "runtime/values.h"

cp_status cp_mono_list_statics(struct cp_runtime *runtime, cp_static_visitor *visit, void *context);
struct cp_slot cp_mono_static_slot(struct cp_runtime *runtime, const struct cp_static *field);
cp_status cp_mono_locate_static(struct cp_runtime *runtime, const struct cp_static *field,
                                const struct cp_os_thread *thread, struct cp_static_place *place,
                                struct clrpeek_error *error);
