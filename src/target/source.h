/* Where a target's bytes come from: a live process or a core. */
#pragma once

#include "arch/cpu.h"
#include "base/file_copy.h"
#include "base/memory.h"
#include "target/file_identity.h"
#include "target/stores/stores.h"

enum {
    CP_SMALLEST_PAGE = 4096,
    CP_LARGEST_PAGE = 64 * 1024,
};

enum cp_region_flags {
    CP_REGION_READ = 1 << 0,
    CP_REGION_WRITE = 1 << 1,
    CP_REGION_EXECUTE = 1 << 2,
    CP_REGION_SHARED = 1 << 3,
    CP_REGION_DELETED = 1 << 4, /* its file was removed; `path` has no suffix that says so */
    /* A core that holds no byte of a mapping may not say whether it was writable or executable. */
    CP_REGION_ACCESS_UNKNOWN = 1 << 5,
};

struct cp_region {
    struct cp_range range;
    uint64_t file_offset;
    const char *path; /* as the target sees it, or a name such as "[vdso]"; NULL if anonymous */
    unsigned flags;
    uint64_t device, inode; /* live only */
};

/* Where in the region's file an address lies. */
static inline uint64_t cp_region_offset_of(const struct cp_region *region, uint64_t address)
{
    return region->file_offset + (address - region->range.start);
}

/* Shared anonymous memory is listed as a file too, but nobody could supply it. */
bool cp_region_has_file(const struct cp_region *region);

typedef CP_VECTOR(struct cp_region) cp_regions;

/* The signal that ended a process. */
struct cp_crash {
    int signal; /* 0 if the core was taken from a process that went on */
    int code;
    int32_t tid;
    bool has_address;
    uint64_t address;
};

/* The stops of a process since these were last zeroed. */
struct cp_stops {
    uint64_t total_ns, longest_ns, latest_ns;
    unsigned count;
};

struct cp_source {
    struct cp_memory memory; /* uncached; several threads may read at once */
    const struct cp_cpu *cpu;
    uint64_t page_size;        /* of the target's kernel; a power of two */
    struct cp_memory *instant; /* if set, `memory` reads through it; see instant.h */
    bool live;
    _Atomic bool was_lost; /* a read failed because the process had exited */
    bool is_cut_short;     /* a core that ends before its last segment does */
    bool lacks_file_list;  /* a core without NT_FILE; see cp_source_place_assemblies() */
    /* Its reader takes nothing but constants from an assembly's writable sections, so a file may
     * stand in for those too. */
    bool reads_assembly_constants;
    int32_t pid;
    int32_t namespace_pid; /* what the process calls itself, if that differs; else 0 */
    const char *command;   /* arguments joined by spaces; may be NULL */
    struct cp_crash crash;
    struct cp_span system_note; /* of a core that we wrote; see system/system.h */
    struct cp_stops stops;
    cp_regions regions;         /* sorted, and without overlap */
    uint64_t regions_read_ns;   /* of a process, by cp_now() */
    struct cp_notes notes;      /* of the source as a whole, such as a core cut short */
    struct cp_file_watch watch; /* the files that changed while they were being read */
    /* The struct stat of each mapped file that was copied, by inode; live only. */
    struct cp_map versions;
    struct cp_arena arena;
    struct cp_map paths;      /* those of the regions, by hash */
    struct cp_stores *stores; /* where else a core's files may be, or NULL */
    /* For a core with stores: the command that fetches its files, up to the server's URL. */
    const char *fetch_command;
    const struct cp_source_ops *ops;
};

/* A thread's id stands for its process. */
CP_CHECKED cp_status cp_source_open_process(int32_t pid, struct cp_source **source,
                                            struct clrpeek_error *error);

/* `sysroot`, which may be NULL, is the folder that stands for the crashed process's root. */
CP_CHECKED cp_status cp_source_open_core(const char *path, const char *sysroot,
                                         struct cp_source **source, struct clrpeek_error *error);

/* From now on a core's missing files are looked for in the stores too. `path` and `sysroot` are
 * those that it was opened with, and what `options` point to is borrowed. */
CP_CHECKED cp_status cp_source_use_stores(struct cp_source *source, const char *path,
                                          const char *sysroot,
                                          const struct cp_stores_options *options,
                                          struct clrpeek_error *error);

/* Gives a file that the caller closes, or NULL. `path` is the target's for the file or for its
 * assembly, or NULL. */
struct cp_file_copy *cp_source_find_in_stores(struct cp_source *source,
                                              const struct cp_wanted_file *wanted,
                                              const char *path);

/* Whether a store supplied the file behind a region. */
bool cp_source_is_from_store(struct cp_source *source, const struct cp_region *region);

/* What to advise after `fetch_command`: the server that has the file, or else "URL". */
const char *cp_likely_symbol_server(const char *path);

void cp_source_close(struct cp_source *source);

/* Reads a live target's mappings again. Pointers to regions go stale; their paths do not. */
CP_CHECKED cp_status cp_source_refresh(struct cp_source *source, struct clrpeek_error *error);

/* Whether a process may have put anything in a new mapping since the mappings were read. It costs
 * far less than reading them. */
bool cp_source_may_have_grown(struct cp_source *source);

const struct cp_region *cp_source_find_region(const struct cp_source *source, uint64_t address);

/* The bits in which the target's kernel may sign a return address: those above every mapping. */
uint64_t cp_source_signature_bits(const struct cp_source *source);

static inline uint64_t cp_source_strip(const struct cp_source *source, uint64_t return_address)
{
    return source->cpu->signature_bits ? return_address & ~cp_source_signature_bits(source)
                                       : return_address;
}

/* Gives the outcome of a question whose own is `status`. A core that changed meanwhile spoils any
 * answer. Another file that did is named as the likely cause of a failure. */
CP_CHECKED cp_status cp_source_conclude(struct cp_source *source, cp_status status,
                                        struct clrpeek_error *error);

/* Opens a regular file by the path that the target would use. Links never lead out of its root. */
CP_CHECKED cp_status cp_source_open_path(struct cp_source *source, const char *path, int *fd,
                                         struct clrpeek_error *error);

/* Opens the very file behind a region of a live target, and fails with CLRPEEK_CHANGED rather than
 * open another that has taken its name. */
CP_CHECKED cp_status cp_source_open_mapped(struct cp_source *source, const struct cp_region *region,
                                           int *fd, bool *verified, struct clrpeek_error *error);

/* The same for any target, as a copy that the caller closes before the source. A core may hold
 * nothing to compare the file with; then `*verified` is false. */
CP_CHECKED cp_status cp_source_copy_mapped(struct cp_source *source, const struct cp_region *region,
                                           struct cp_file_copy **copy, bool *verified,
                                           struct clrpeek_error *error);

/* From now on a core refuses a file that does not fit the record. A live target needs none. */
void cp_source_expect_assembly(struct cp_source *source, const struct cp_assembly_record *record);

/* Why the file of the assembly at `address`, though it fits the core, may be a rebuild with other
 * lines. The text is static, and NULL if it is the build that ran. The first call may search a
 * core. */
const char *cp_source_doubt_assembly(struct cp_source *source, uint64_t address);

/* For a core that lacks its list of files, once it has been told of every assembly, with its path:
 * gives their memory its files. Pointers to regions go stale; their paths do not. */
CP_CHECKED cp_status cp_source_place_assemblies(struct cp_source *source,
                                                struct clrpeek_error *error);

/* The build of the file behind a region, as far as the target itself tells. */
struct cp_file_identity cp_source_identify(struct cp_source *source,
                                           const struct cp_region *region);

/* For a core in which the runtime cannot be read: fails if the file behind `region` is to blame. */
CP_CHECKED cp_status cp_source_require_runtime(struct cp_source *source,
                                               const struct cp_region *region,
                                               struct clrpeek_error *error);
