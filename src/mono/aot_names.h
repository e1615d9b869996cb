/* Which method an AOT image compiled under an index. The first indexes follow the MethodDef table.
 * The rest are generic instances and wrappers, which the image spells out in its blob. */
#pragma once

#include "mono/method_record.h"

/* Its name is NULL if it cannot be had. */
struct cp_mono_method cp_mono_aot_method(struct cp_mono *mono, uint64_t image, uint32_t index);
