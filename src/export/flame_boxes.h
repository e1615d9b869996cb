/* The boxes of one view of a flame graph: the stacks merged into a tree, and laid out in rows. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"
#include "export/export.h"

/* A view is a set of these, and the first that is shown has none. */
enum cp_flame_view {
    CP_VIEW_ALL_FRAMES = 1 << 0,
    CP_VIEW_BOTTOM_UP = 1 << 1,
    CP_VIEW_IDLE = 1 << 2,
    CP_VIEW_COUNT = 1 << 3,
};

/* Both kinds of record are linked by index, and 0 ends a list. */
struct cp_box {
    const char *name;
    const struct clrpeek_function *function; /* NULL for a thread, and for the first box */
    uint64_t samples, start; /* in a profile of bytes or of waits, all samples are those amounts */
    uint32_t parent, first_child, next_sibling, first_line;
    uint32_t depth, child_count;
};

struct cp_box_line {
    uint32_t location, next;
    uint64_t samples;
};

struct cp_boxes {
    /* Those that are wide enough to draw, row by row, with the widest of a family first. */
    CP_VECTOR(struct cp_box *) shown;
    CP_VECTOR(struct cp_box_line) lines;
    uint64_t idle_samples; /* whether or not the view has them */

    /* Private. */
    CP_VECTOR(struct cp_box) all; /* each after its parent; the first holds all */
    /* A box lists its first few children. The others are in lists by the hash of parent and name.
     */
    struct cp_map more_children;
    struct cp_arena arena;
};

/* Fills zeroed boxes. False if memory runs out; free them either way. */
CP_CHECKED bool cp_boxes_build(struct cp_boxes *boxes, const struct cp_recording *recording,
                               unsigned view);

void cp_boxes_deinit(struct cp_boxes *boxes);
