/* Which IL some code was compiled from. The JIT's offsets and locals are those of the IL that it
 * was given, and a PDB describes the IL in the file. The two differ once a profiler has rewritten
 * a method, by ReJIT or SetILFunctionBody, or hot reload has replaced it. A profiler may give a map
 * back to the file's offsets, which the runtime applies in DebuggerJitInfo::SetBoundaries. Hot
 * reload gives its new PDB to a debugger only, so the process holds no lines for the new IL. */
#pragma once

#include "coreclr/code.h"
#include "coreclr/methods.h"

/* All zero for the IL of the file. The texts are static. */
struct cp_clr_il_origin {
    const char *line_problem;   /* why its offsets do not lead to the file's */
    const char *locals_problem; /* why its locals may not be those that the file declares */
    uint64_t map, map_count;    /* a profiler's COR_IL_MAP entries */
};

/* For a method that has a token. `code` is NULL for a call that was inlined. */
struct cp_clr_il_origin cp_clr_il_origin_of(struct cp_clr *clr, const struct cp_clr_method *method,
                                            const struct cp_clr_code *code);

/* The file's offset for one of the JIT's. If that cannot be told, it is CLRPEEK_NO_OFFSET and
 * `origin` says why. */
uint32_t cp_clr_il_offset_in_file(struct cp_clr *clr, struct cp_clr_il_origin *origin,
                                  uint32_t offset);

/* Why the file does not tell the lines of the method's next call, or NULL. */
const char *cp_clr_edit_problem(struct cp_clr *clr, uint64_t module, uint32_t token);
