/* Writing a file so that nothing is lost or misdirected. Part of <clrpeek/clrpeek.h>.
 *
 * The bytes go to a draft beside the destination, which takes the name once it is whole and on
 * disk. Until then a file of that name stays as it is. The new file keeps the owner and the
 * permissions of the one that it replaces. A link, pipe or device that the target may have put in
 * the way is refused. Other pipes and devices, /dev/stdout and /dev/fd/N are written directly. */
#ifndef CLRPEEK_OUTPUT_H
#define CLRPEEK_OUTPUT_H

#include <clrpeek/common.h>

#ifdef __cplusplus
extern "C" {
#endif

struct clrpeek_output;

enum clrpeek_output_flags {
    /* It may hold secrets, so the file is the caller's, and nobody else can read it. */
    CLRPEEK_OUTPUT_PRIVATE = 1 << 0,
    /* Refuse a pipe, a device or a descriptor. */
    CLRPEEK_OUTPUT_PLAIN_FILE = 1 << 1,
    /* The name is not the user's choice, and anyone can guess it. Whatever has it is replaced
     * unseen, even a link, and passes nothing on to the new file. */
    CLRPEEK_OUTPUT_FIXED_NAME = 1 << 2,
    /* It may replace a core, which is otherwise refused. */
    CLRPEEK_OUTPUT_REPLACE_CORE = 1 << 3,
    /* Make the folders that lead to it. */
    CLRPEEK_OUTPUT_MAKE_FOLDERS = 1 << 4,
};

struct clrpeek_output_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_output_flags */
    /* The live process that the file is about. Without one, what belongs to the caller or to root
     * is trusted as it would be beside a target with the caller's own rights. */
    int64_t target_pid;
};

/* Checks the destination, and takes every descriptor that the later calls need, so call it before
 * the work. It waits for the reader of a named pipe. The caller closes the output. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_output_open(const char *path, const struct clrpeek_output_options *options,
                    struct clrpeek_output **output, struct clrpeek_error *error);

/* A descriptor for reading the file that will be replaced, or -1 with errno set. It stays the
 * output's. */
CLRPEEK_API int clrpeek_output_former(const struct clrpeek_output *output);

/* Gives the descriptor to write to, which stays the output's. Call it once, when the bytes are at
 * hand: a file system such as NFS needs a name for the draft from here on. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_output_begin(struct clrpeek_output *output, int *fd, struct clrpeek_error *error);

/* Puts the file in its place. Call it once, and only if every write succeeded. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_output_publish(struct clrpeek_output *output, struct clrpeek_error *error);

/* Leaves no file behind, unless it was published. Accepts NULL. */
CLRPEEK_API void clrpeek_output_close(struct clrpeek_output *output);

#ifdef __cplusplus
}
#endif

#endif
