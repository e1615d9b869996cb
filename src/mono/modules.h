/* The runtime's domains and images, and the metadata behind them. */
#pragma once

#include "format/metadata.h"
#include "mono/state.h"

/* Fills `learnt.domains` on first use. The root domain comes first. Damage is noted as a gap. */
void cp_mono_domains_load(struct cp_mono *mono);

struct cp_mono_module {
    uint64_t address; /* of its MonoImage */
    const char *name; /* a file name, or the assembly's name if there is no file; never NULL */
    const char *path;
    enum clrpeek_origin origin;
    bool is_dynamic;
    /* Both are NULL if it is dynamic, or the metadata cannot be had. */
    const struct cp_image *image;
    const struct cp_metadata *metadata;
};

/* Never NULL. Metadata that cannot be had is noted as a gap. */
const struct cp_mono_module *cp_mono_module_get(struct cp_mono *mono, uint64_t image);

/* A failure ends the listing. */
typedef cp_status cp_mono_image_visitor(void *context, uint64_t image);

/* Visits the MonoImage of each assembly of a domain, oldest first. */
CP_CHECKED cp_status cp_mono_images_visit(struct cp_mono *mono, uint64_t domain,
                                          cp_mono_image_visitor *visit, void *context);

/* A C string of the runtime's, kept in the snapshot's arena. NULL if `address` is 0 or reading
 * fails. */
const char *cp_mono_text_read(struct cp_mono *mono, struct cp_layout_reader *reader,
                              uint64_t address);
