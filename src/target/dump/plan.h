/* Which of a stopped process's pages go into its core, and where their bytes come from. Reading a
 * page that the process never touched would make it grow, so such a page is never read there. */
#pragma once

#include "target/dump/dump.h"

enum cp_piece_origin {
    CP_PIECE_LEFT_OUT,
    CP_PIECE_ZEROS,
    CP_PIECE_MEMORY,
    CP_PIECE_SHARED_FILE, /* a file that stands for memory, and changes once the process resumes */
    CP_PIECE_MODULE_FILE, /* a library or assembly, which can wait until then */
};

struct cp_piece {
    struct cp_range range;
    enum cp_piece_origin origin;
    const struct cp_region *region;
    int module_fd; /* held for CP_PIECE_MODULE_FILE, since the process may end once it resumes */

    /* Its place in the core, once that is laid out. */
    size_t segment;
    uint64_t offset;
};

/* They cover every mapping, in order. */
typedef CP_VECTOR(struct cp_piece) cp_pieces;

void cp_pieces_deinit(cp_pieces *pieces);

static inline bool cp_piece_is_copied(const struct cp_piece *piece)
{
    return piece->origin >= CP_PIECE_MEMORY;
}

/* The file behind the last region that was asked for. Start with `fd` at -1 and the rest zero. */
struct cp_open_file {
    const struct cp_region *region;
    int fd; /* -1 if it cannot be opened */
};

/* True if that is another file than before. */
bool cp_open_file_switch(struct cp_open_file *file, struct cp_source *source,
                         const struct cp_region *region);

CP_CHECKED cp_status cp_dump_plan(struct cp_snapshot *snapshot,
                                  const struct cp_dump_content *content, cp_pieces *pieces,
                                  struct clrpeek_error *error);
