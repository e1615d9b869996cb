/* GCInfo: which registers and stack slots of a compiled method hold references at each offset.
 * The format is described in docs/gc-formats.md.
 *
 * A blob does not state its length. Pass any window that starts at it; on CLRPEEK_TRUNCATED, open
 * it again with a larger one. Offsets count from the start of the method, also in its funclets. */
#pragma once

#include "arch/gcinfo_encoding.h"
#include "base/cursor.h"
#include "base/error.h"

enum cp_gcinfo_version {
    CP_GCINFO_V2 = 2, /* .NET 8 */
    CP_GCINFO_V3 = 3, /* .NET 9: the same bits, and a thread may be suspended at a safepoint */
    CP_GCINFO_V4 = 4, /* .NET 10: no return kind or PSPSym, and offsets are exact, in code units */
    CP_GCINFO_V5 = 5, /* .NET 11: an aborted frame reports nothing outside its ranges */
};

enum cp_gcinfo_context {
    CP_GCINFO_CONTEXT_NONE,
    CP_GCINFO_CONTEXT_METHOD_TABLE,
    CP_GCINFO_CONTEXT_METHOD_DESC,
    CP_GCINFO_CONTEXT_THIS,
};

enum cp_gcinfo_return {
    CP_GCINFO_RETURN_SCALAR,
    CP_GCINFO_RETURN_OBJECT,
    CP_GCINFO_RETURN_INTERIOR,
    CP_GCINFO_RETURN_UNKNOWN,
};

struct cp_gcinfo_header {
    uint32_t code_length;   /* with the funclets */
    uint32_t prologue_size; /* 0 unless there is a generic context or a stack cookie */
    uint32_t outgoing_area_size;
    enum cp_gcinfo_return returns[2]; /* in each return register; unknown from version 4 */
    bool reports_only_leaf;           /* a funclet reports for its parent frame too */

    bool has_frame_register;
    uint32_t frame_register; /* by its number in instructions */

    bool has_psp_sym;
    int32_t psp_sym_offset; /* the encoding says from where */

    /* Valid once the prologue has run. From the caller's sp up to version 3; from version 4, from
     * the frame register, or from sp if there is none. */
    enum cp_gcinfo_context context;
    int32_t context_offset;

    bool has_reverse_pinvoke_frame;
    int32_t reverse_pinvoke_offset; /* from the frame register, or from sp if there is none */
};

struct cp_gcinfo {
    struct cp_gcinfo_header header;

    /* The rest is the decoder's own. Positions are in bits. */
    const struct cp_gcinfo_encoding *encoding;
    enum cp_gcinfo_version version;
    struct cp_span window;
    uint32_t offset_unit; /* bytes in each unit of a stored code offset */
    uint32_t safepoint_count, safepoint_width, range_count;
    uint32_t interruptible_length; /* of all ranges together */
    uint64_t safepoints_at, ranges_at, slots_at;
};

/* Reads no more than the header, which is never longer than CP_GCINFO_HEADER_MAX bytes. */
enum {
    CP_GCINFO_HEADER_MAX = 96
};
CP_CHECKED cp_status cp_gcinfo_read_header(const struct cp_gcinfo_encoding *encoding,
                                           enum cp_gcinfo_version version, struct cp_span window,
                                           struct cp_gcinfo_header *header,
                                           struct clrpeek_error *error);

/* `info` borrows the window and needs no cleanup. */
CP_CHECKED cp_status cp_gcinfo_open(const struct cp_gcinfo_encoding *encoding,
                                    enum cp_gcinfo_version version, struct cp_span window,
                                    struct cp_gcinfo *info, struct clrpeek_error *error);

/* Whether a listed call returns to `offset`. */
bool cp_gcinfo_is_safepoint(const struct cp_gcinfo *info, uint32_t offset);

bool cp_gcinfo_is_interruptible(const struct cp_gcinfo *info, uint32_t offset);

/* The first interruptible offset from `start` up to `end`, which is where the runtime looks up a
 * frame that will resume in the catch handler with that extent. False if there is none. */
bool cp_gcinfo_first_interruptible(const struct cp_gcinfo *info, uint32_t start, uint32_t end,
                                   uint32_t *offset);

enum cp_gcinfo_frame_flags {
    /* The thread resumes here, so scratch registers and the outgoing area count. */
    CP_GCINFO_ACTIVE = 1 << 0,
    /* An exception has left the frame, which will not continue at this offset. */
    CP_GCINFO_ABORTED = 1 << 1,
    /* The offset is not a return address, though the frame is not active: it is that of a faulting
     * instruction, or it stands for a catch handler. */
    CP_GCINFO_AT_INSTRUCTION = 1 << 2,
    /* One of the frame's funclets has been reported. */
    CP_GCINFO_PARENT_OF_FUNCLET = 1 << 3,
    /* For a filter, whose parent frame reports the untracked slots. */
    CP_GCINFO_NO_UNTRACKED = 1 << 4,
    /* For a funclet that has returned, of which only the parent's frame is left. */
    CP_GCINFO_FRAME_REGISTER_SLOTS_ONLY = 1 << 5,
};

/* The first three are in the order of their encoding. */
enum cp_gcinfo_base {
    CP_GCINFO_CALLER_SP,
    CP_GCINFO_SP,
    CP_GCINFO_FRAME_REGISTER,
    CP_GCINFO_IN_REGISTER,
};

struct cp_gcinfo_frame {
    uint32_t
        offset; /* of the pc as it is; the decoder lowers it where the version calls for that */
    unsigned flags;
    uint64_t bases[CP_GCINFO_IN_REGISTER]; /* the value of each base */
};

struct cp_gcinfo_slot {
    enum cp_gcinfo_base base;
    uint32_t register_number; /* in a register: its number in instructions */
    int32_t offset;           /* on the stack: from the base */
    uint64_t address;         /* on the stack */
    bool interior, pinned, untracked;
};

enum cp_gcinfo_coverage {
    /* The slots visited are the runtime's answer. */
    CP_GCINFO_EXACT,
    /* The method is not fully interruptible and lists no safepoint here, so only untracked slots
     * were visited. That is the runtime's answer for a frame that waits in a call or was hijacked,
     * as unoptimised code lists few calls. For any other frame there is no information. */
    CP_GCINFO_UNLISTED,
    /* A prologue, an epilogue or another gap in fully interruptible code. Nothing was visited. */
    CP_GCINFO_ABSENT,
};

typedef void cp_gcinfo_visitor(void *context, const struct cp_gcinfo_slot *slot);

/* Visits the frame's live slots in the runtime's order. A call that fails has visited none. */
CP_CHECKED cp_status cp_gcinfo_live_slots(const struct cp_gcinfo *info,
                                          const struct cp_gcinfo_frame *frame,
                                          cp_gcinfo_visitor *visit, void *context,
                                          enum cp_gcinfo_coverage *coverage,
                                          struct clrpeek_error *error);
