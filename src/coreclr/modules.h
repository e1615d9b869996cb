/* The runtime's modules, and the metadata behind them. */
#pragma once

#include "coreclr/state.h"
#include "format/metadata.h"

struct cp_clr_module {
    uint64_t address;
    const char *name; /* a file name, or the assembly's name if there is no file; never NULL */
    const char *path;
    enum clrpeek_origin origin;
    bool is_emitted; /* by Reflection.Emit */
    /* Both are NULL if the metadata cannot be had. */
    const struct cp_image *image;
    const struct cp_metadata *metadata;
};

/* Never NULL. Metadata that cannot be had is noted as a gap. */
const struct cp_clr_module *cp_clr_module_get(struct cp_clr *clr, uint64_t address);

/* Tells a core what the runtime remembers of the module's file: sizes, but no MVID. */
void cp_clr_module_expect(struct cp_clr *clr, uint64_t address);

/* That of its assembly, such as "Shop"; NULL if it cannot be read. */
const char *cp_clr_module_simple_name(struct cp_clr *clr, uint64_t module);
