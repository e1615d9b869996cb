/* Where a frame's variables are at its pc, and whether what is there can be believed. */
#pragma once

#include "coreclr/values/locations.h"
#include "coreclr/walk.h"
#include "runtime/values.h"

/* What holds for every frame that is at the same instruction. */
struct cp_clr_site {
    const struct cp_clr_location *locations; /* those in force there, by variable */
    size_t location_count;
    bool is_unsettled; /* in an epilogue or a funclet's prologue, where the frame is not whole */
    bool is_optimised;
    uint32_t il_offset; /* or CLRPEEK_NO_OFFSET */
};

CP_CHECKED cp_status cp_clr_site_of(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                    const struct cp_clr_site **site, struct clrpeek_error *error);

struct cp_place cp_clr_place_of(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                const struct cp_clr_site *site, int32_t variable,
                                const struct cp_slot *slot);

/* Whether the collector keeps the word at `address` of the frame up to date. */
bool cp_clr_slot_is_live(struct cp_clr *clr, const struct cp_clr_frame *frame, uint64_t address);

/* A word in memory or in a register; 0 if it is not there. */
uint64_t cp_clr_place_read(struct cp_clr *clr, struct cp_place place);
