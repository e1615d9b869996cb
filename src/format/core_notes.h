/* Linux ELF cores of 64-bit processes: the header, the segment table and the notes. */
#pragma once

#include "base/error.h"
#include "format/elf_notes.h"

enum cp_core_packing {
    CP_CORE_PLAIN,
    CP_CORE_ZSTD,
    CP_CORE_GZIP,
};

/* Which of the compressions that we undo a file starts with. */
enum cp_core_packing cp_core_packing_of(struct cp_span file);

/* Says what the file is instead, if it is not a core. The caller checks the CPU and the class. */
CP_CHECKED cp_status cp_core_read_header(struct cp_span file, const char *path, Elf64_Ehdr *header,
                                         struct clrpeek_error *error);

/* `sections` and `segments` are the starts of those two tables, as far as the file has them. */
CP_CHECKED cp_status cp_core_count_segments(const Elf64_Ehdr *header, struct cp_span sections,
                                            struct cp_span segments, const char *path,
                                            uint64_t *count, struct clrpeek_error *error);

/* The kernel's structures for 64-bit processes, as far as they are alike on every CPU. */
struct cp_kernel_prstatus {
    int32_t signal, code, error_number;
    int16_t current_signal;
    uint64_t pending, held;
    int32_t pid, parent, group, session;
    uint64_t times[8];
};

struct cp_kernel_prpsinfo {
    char state, state_letter, zombie, nice;
    uint64_t flags;
    uint32_t uid, gid;
    int32_t pid, parent, group, session;
    char name[16], arguments[80];
};

/* Each decoder returns false if the note is too short. */

struct cp_core_prstatus {
    int32_t tid;
    int signal;
    struct cp_span registers; /* and whatever follows them */
    uint64_t blocked_signals;
};

bool cp_core_decode_prstatus(struct cp_span body, struct cp_core_prstatus *status);

struct cp_core_prpsinfo {
    int32_t pid;
    struct cp_span command; /* cut short by the writer; without a NUL */
};

bool cp_core_decode_prpsinfo(struct cp_span body, struct cp_core_prpsinfo *info);

struct cp_core_siginfo {
    int signal, code;
    uint64_t address; /* has a meaning only for a fault */
};

bool cp_core_decode_siginfo(struct cp_span body, struct cp_core_siginfo *info);

/* A value of NT_AUXV, or 0. */
uint64_t cp_core_auxiliary_value(struct cp_span body, uint64_t key);

/* Goes through NT_FILE. At the end, `remaining` is 0 unless the note is damaged. */
struct cp_core_file_list {
    struct cp_cursor entries, paths;
    uint64_t remaining, page_size;
};

struct cp_core_mapping {
    struct cp_range range;
    uint64_t file_offset;
    const char *path;
};

struct cp_core_file_list cp_core_file_list_over(struct cp_span body);
bool cp_core_next_mapping(struct cp_core_file_list *list, struct cp_core_mapping *mapping);
