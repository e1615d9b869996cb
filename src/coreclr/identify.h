/* Recognising CoreCLR by its exports, and learning its version and layout. */
#pragma once

#include "coreclr/state.h"

bool cp_clr_probe(struct cp_source *source, struct cp_runtime_identity *identity);

/* Builds the layout, and checks it against the runtime's own well-known types. */
CP_CHECKED cp_status cp_clr_load_layout(struct cp_clr *clr, struct clrpeek_error *error);

/* Leaves the descriptor silent if the runtime exports none. */
CP_CHECKED cp_status cp_clr_read_descriptor(struct cp_source *source,
                                            const struct cp_elf_image *image,
                                            struct cp_descriptor *descriptor,
                                            struct clrpeek_error *error);
