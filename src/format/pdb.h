/* Portable PDBs: metadata whose tables describe an assembly's source. Methods are named by their
 * tokens in that assembly. */
#pragma once

#include "base/text.h"
#include "format/metadata.h"

enum {
    CP_PDB_INFLATED_MAX = 256 * 1024 * 1024
};

/* As cp_metadata_init, and checks that the bytes are a portable PDB. */
CP_CHECKED cp_status cp_pdb_init(struct cp_metadata *pdb, struct cp_span bytes,
                                 struct cp_file_copy *file, struct cp_arena *arena,
                                 struct clrpeek_error *error);

/* Unpacks the debug directory entry that embeds a PDB. */
CP_CHECKED cp_status cp_pdb_inflate(struct cp_span entry, struct cp_arena *arena,
                                    struct cp_span *bytes, struct clrpeek_error *error);

/* `document` is a row of CP_TABLE_DOCUMENT. Damage sets the text's `failed`. */
void cp_pdb_document_name(const struct cp_metadata *pdb, uint32_t document, struct cp_text *text);

struct cp_sequence_point {
    uint32_t il_offset;
    uint32_t document;
    bool hidden; /* the code has no source, and the fields below mean nothing */
    uint32_t line, column, end_line, end_column;
};

struct cp_sequence_points {
    struct cp_cursor cursor; /* `failed` tells damage from the end */
    struct cp_sequence_point point;
    bool started, has_line;
};

struct cp_sequence_points cp_pdb_sequence_points(const struct cp_metadata *pdb, uint32_t method);

/* Moves `point` on, in order of IL offset. */
bool cp_sequence_points_next(struct cp_sequence_points *points);

/* The last point at or before `il_offset` that is not hidden. */
bool cp_pdb_find_point(const struct cp_metadata *pdb, uint32_t method, uint32_t il_offset,
                       struct cp_sequence_point *found);

/* The async method or iterator whose state machine has this MoveNext, or 0. */
uint32_t cp_pdb_kickoff_method(const struct cp_metadata *pdb, uint32_t move_next);

/* NULL if the user named nothing in that slot at that offset. */
const char *cp_pdb_local_name(const struct cp_metadata *pdb, uint32_t method, uint32_t il_offset,
                              uint32_t slot);
