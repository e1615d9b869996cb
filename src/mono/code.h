/* What code lies at an address: in any domain's table, or in an AOT image. */
#pragma once

#include "mono/state.h"
#include "mono/unwind/code.h"

/* The record lasts as long as the snapshot. Its kind is MONO_CODE_NONE if the code is not Mono's.
 */
CP_CHECKED cp_status cp_mono_code_find(struct cp_mono *mono, uint64_t address,
                                       const struct cp_mono_code **code,
                                       struct clrpeek_error *error);

/* Where each method of an AOT module starts, by index. All ones stands for a method without code.
 */
struct cp_mono_aot_methods {
    uint64_t module;
    uint32_t count;
    uint64_t *starts;
};

/* `image` has an AOT module. NULL on failure, which latches in the reader. */
const struct cp_mono_aot_methods *
cp_mono_aot_methods_get(struct cp_mono *mono, struct cp_layout_reader *reader, uint64_t image);
