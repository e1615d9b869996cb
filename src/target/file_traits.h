/* What tells one build of an ELF or PE file from another, and which parts a loader changes. */
#pragma once

#include "base/file_copy.h"

enum {
    CP_FILE_MARKS_MAX = 4,
    CP_FILE_WRITABLE_MAX = 8,
};

struct cp_file_traits {
    uint16_t elf_machine; /* 0 unless it is an ELF file */
    bool is_module;       /* an ELF program or library, or an assembly */
    bool is_assembly;
    struct cp_span build_id, mvid; /* empty if it has none */

    /* Bytes of the file to compare with a core's. Any difference rules the file out. */
    struct cp_file_mark {
        struct cp_span bytes;
        bool conclusive; /* equal bytes mean the same build */
    } marks[CP_FILE_MARKS_MAX];
    size_t mark_count;
    struct cp_span
        pdb_names; /* not loaded; SOS looks for an assembly's file only if it has these */

    struct cp_writable_part {
        struct cp_range stored; /* file offsets */
        uint64_t address;       /* as the file states it */
    } writable[CP_FILE_WRITABLE_MAX];
    size_t writable_count;
    uint64_t read_only_size; /* for ELF, from the loaded header to the first writable segment */
    uint64_t loaded_end;     /* the offset after the last byte that a loader maps */
    uint64_t stored_end;     /* the least size of a file that is not cut short */
};

/* The spans point into `file`, which is part of `copy` unless that is NULL, and are loaded. */
struct cp_file_traits cp_file_traits_of(struct cp_span file, struct cp_file_copy *copy);

/* By the signature of ELF or PE alone. */
bool cp_file_starts_as_module(int fd);
