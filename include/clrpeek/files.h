/* The programs, libraries and assemblies that a target had mapped. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_FILES_H
#define CLRPEEK_FILES_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_file_state {
    CLRPEEK_FILE_SAME = 1,
    CLRPEEK_FILE_UNCONFIRMED = 2, /* it fits all that a core tells, which is only sizes */
    CLRPEEK_FILE_MISSING = 3,
    CLRPEEK_FILE_DIFFERENT = 4, /* another build has its name, and is never used */
    CLRPEEK_FILE_UNREADABLE = 5,
};

/* All but `state`, `problem` and `found_at` describe the file that the process had. Unknown numbers
 * are 0. */
struct clrpeek_file {
    const char *path;
    const char *problem;  /* why it cannot be used, or NULL */
    const char *build_id; /* of an ELF file, in lower-case hex */
    const char *mvid;     /* of an assembly: 32 lower-case digits */
    uint64_t size;
    uint32_t pe_stamp, pe_image_size; /* an assembly's key on a symbol server */
    uint32_t state;                   /* enum clrpeek_file_state */
    uint32_t padding;
    const char *key; /* on a symbol server and in its cache; NULL if too little is known */
    /* NULL, or the copy that stands in for a core's file, from a runtime or a cache here. */
    const char *found_at;
};

enum clrpeek_download_outcome {
    CLRPEEK_DOWNLOAD_FETCHED = 1,
    CLRPEEK_DOWNLOAD_ABSENT = 2, /* every server said that it has no such file */
    CLRPEEK_DOWNLOAD_FAILED = 3,
};

/* A binary or a PDB that was wanted from the symbol servers. */
struct clrpeek_download {
    const char *key;
    const char *path;    /* in the symbol cache, if it was fetched; else NULL */
    const char *problem; /* if it failed; else NULL */
    uint32_t outcome;    /* enum clrpeek_download_outcome */
    uint32_t padding;
};

struct clrpeek_files {
    const struct clrpeek_target_info *target; /* NULL if no runtime could be read */
    const struct clrpeek_file *const *files;  /* by path */
    size_t file_count;
    const char *const *warnings;
    size_t warning_count;
    uint32_t is_complete; /* 0 if a file cannot be used, or the core is damaged */
    uint32_t padding;
    const struct clrpeek_diagnostic *const *diagnostics; /* the warnings, with their codes */
    size_t diagnostic_count;
    const struct clrpeek_download *const *downloads; /* only from clrpeek_files_fetch() */
    size_t download_count;
};

/* It works on a core that cannot be opened as a target for want of the runtime's own file. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_files_of_core(const char *path, const struct clrpeek_target_options *options,
                      const struct clrpeek_files **files, struct clrpeek_error *error);

struct clrpeek_fetch_options {
    size_t size;
    uint64_t flags; /* none yet */
    /* The http or https URLs of symbol servers, which are asked in turn. There is no default. */
    const char *const *servers;
    size_t server_count;
    uint64_t stall_seconds;     /* a server that is silent for so long is given up; 0 means 30 */
    clrpeek_progress *progress; /* may be NULL */
    void *progress_context;
};

/* The same, but first fetches the binaries and PDBs that this machine lacks into the symbol cache,
 * where every later opening of the core finds them. No other function uses the network. It loads
 * libcurl, and fails with CLRPEEK_INVALID for a URL that cannot be used. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_files_fetch(const char *path, const struct clrpeek_target_options *options,
                    const struct clrpeek_fetch_options *fetch_options,
                    const struct clrpeek_files **files, struct clrpeek_error *error);

/* It does not stop the process. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_files_of_process(int32_t pid, const struct clrpeek_target_options *options,
                         const struct clrpeek_files **files, struct clrpeek_error *error);

/* Frees the list and all that it points to. Accepts NULL. */
CLRPEEK_API void clrpeek_files_free(const struct clrpeek_files *files);

#ifdef __cplusplus
}
#endif

#endif
