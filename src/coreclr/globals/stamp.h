/* A number that changes whenever the runtime loads a type, and is far quicker to get than the
 * types.
 *
 * It covers the modules, the types that they define, and how many constructed types each one's
 * table has. Those tables only grow; see DacEnumerableHashTable in vm/dacenumerablehash.h. */
#pragma once

#include "coreclr/state.h"

/* Start with 0. Stamp each module before its constructed types are listed, and then the types that
 * it defines. */
void cp_clr_stamp_module(uint64_t *stamp, struct cp_clr *clr, uint64_t module);
void cp_clr_stamp_type(uint64_t *stamp, uint64_t handle);

/* False too if that cannot be told. */
bool cp_clr_stamp_holds(struct cp_clr *clr, uint64_t stamp);
