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
    /* Also the memory that the program marked with MADV_DONTDUMP, where it may keep keys. */
    CLRPEEK_DUMP_INCLUDE_DONTDUMP = 1 << 1,
};

struct clrpeek_dump_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_dump_flags */
};

struct clrpeek_dump {
    uint64_t file_size;
    uint64_t bytes_written;  /* the rest of the file is holes */
    uint64_t dontdump_bytes; /* left out because the program marked them */
};

/* Takes a snapshot that holds a live target, as clrpeek_snapshot_take() does, having first copied
 * what it can of the core while the target ran. Pass the same `path` and `options` to
 * clrpeek_dump_write() at once: its core is the same as from any other snapshot of that instant,
 * but the pause is shorter. The copy has no name, and goes when the snapshot does. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_dump_prepare(struct clrpeek_target *target, const char *path,
                     const struct clrpeek_dump_options *options,
                     const struct clrpeek_snapshot_options *snapshot_options,
                     struct clrpeek_snapshot **snapshot, struct clrpeek_error *error);

/* Writes an ELF core of a live target that the snapshot holds, and resumes the target as soon as
 * its memory is copied. The file has mode 0600, and appears at `path` only when it is whole; a
 * regular file that was there is then replaced, by the rules of <clrpeek/output.h>. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_dump_write(struct clrpeek_snapshot *snapshot, const char *path,
                   const struct clrpeek_dump_options *options, const struct clrpeek_dump **dump,
                   struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
