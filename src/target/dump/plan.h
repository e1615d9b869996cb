/* Which of a process's pages go into its core, and where their bytes come from. Reading a
 * page that the process never touched would make it grow, so such a page is never read there. */
#pragma once

#include "target/dump/files.h"
#include "target/dump/pages.h"

typedef CP_VECTOR(struct cp_range) cp_range_list;

struct cp_dump_content {
    bool whole_modules;         /* else only what their files cannot stand in for */
    cp_range_list left_out;     /* whole pages, sorted and without overlap */
    cp_mapping_usages mappings; /* as they are now */
    bool includes_dont_dump;
    struct cp_notes *notes; /* for what the core lacks */
};

enum cp_piece_origin {
    CP_PIECE_LEFT_OUT,
    CP_PIECE_ZEROS,
    CP_PIECE_MEMORY,
    CP_PIECE_USERFAULT_MEMORY, /* read through /proc/PID/mem, which never waits for a handler */
    CP_PIECE_SHARED_FILE, /* a file that stands for memory, and changes once the process resumes */
    CP_PIECE_MODULE_FILE, /* a library or assembly, which can wait until then */
};

struct cp_piece {
    struct cp_range range;
    enum cp_piece_origin origin;
    const struct cp_region *region;
    const struct cp_dump_file *file; /* if it is held, as every CP_PIECE_MODULE_FILE's is */

    /* Its place in the core, once that is laid out. */
    size_t segment;
    uint64_t offset;
};

typedef CP_VECTOR(struct cp_piece) cp_pieces;

/* Start with `memory_fd` at -1 and the rest zero. */
struct cp_dump_plan {
    cp_pieces pieces; /* they cover every mapping, in order */
    int memory_fd;    /* open if a piece is CP_PIECE_USERFAULT_MEMORY */
    uint64_t dont_dump_size;
};

void cp_dump_plan_deinit(struct cp_dump_plan *plan);

static inline bool cp_piece_is_copied(const struct cp_piece *piece)
{
    return piece->origin >= CP_PIECE_MEMORY;
}

/* The process must be stopped for its memory to be copied. */
static inline bool cp_piece_needs_pause(const struct cp_piece *piece)
{
    return cp_piece_is_copied(piece) && piece->origin != CP_PIECE_MODULE_FILE;
}

/* Replaces the plan with one for the regions of the pages' source. It is only a forecast if the
 * process is running. What should be in the core and cannot be had is noted as a gap. */
CP_CHECKED cp_status cp_dump_plan(struct cp_pages *pages, struct cp_dump_files *files,
                                  const struct cp_dump_content *content, struct cp_dump_plan *plan,
                                  struct clrpeek_error *error);
