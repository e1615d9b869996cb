/* Names for code that may be freed: dynamic methods, and assemblies that can be unloaded. Other
 * code may take its address, and another method the address of its record. */
#pragma once

#include "analysis/profile/finalizer.h"
#include "analysis/profile/namer.h"
#include "target/sampling/sample_view.h"

struct cp_fleeting {
    struct cp_namer namer; /* knows nothing between two frames */
    struct cp_sample_view *view;
    struct cp_finalizer finalizer;
    struct cp_map pages;   /* that have held such code, by number */
    struct cp_map sites;   /* by pc */
    struct cp_map methods; /* by id */
    cp_read_log log;
    struct cp_arena arena;
    bool reuses_code; /* so a method that is seen twice may have been another in between */
};

/* For a frame of the view's sample. A name that is only likely is marked; NULL if it is not even
 * that. */
const struct clrpeek_location *cp_fleeting_locate(struct cp_fleeting *fleeting,
                                                  const struct cp_frame *frame);

/* Whether the frame's code may be freed, or may have taken the place of code that was. */
bool cp_fleeting_covers(const struct cp_fleeting *fleeting, const struct cp_frame *frame);

void cp_fleeting_forget(struct cp_fleeting *fleeting);
