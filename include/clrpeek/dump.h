/* Writing a core. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_DUMP_H
#define CLRPEEK_DUMP_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_dump_flags {
    /* A small core, for stacks: without the managed heap, and without the bytes of libraries and
     * assemblies that their files hold too. */
    CLRPEEK_DUMP_NO_HEAP = 1 << 0,
};

struct clrpeek_dump_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_dump_flags */
};

struct clrpeek_dump {
    uint64_t file_size;
    uint64_t bytes_written; /* the rest of the file is holes */
};

/* Writes an ELF core of a live target that the snapshot holds, and resumes the target as soon as
 * its memory is copied. The file has mode 0600, and appears at `path` only when it is whole; a
 * regular file that was there is then replaced. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_dump_write(struct clrpeek_snapshot *snapshot, const char *path,
                   const struct clrpeek_dump_options *options, const struct clrpeek_dump **dump,
                   struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
