#pragma once

#include "common/terminal.h"
#include "records/records.h"

/* Its id and name, and the id that it has inside its container. */
void print_thread_identity(struct cp_sink *out, const struct clrpeek_thread *thread,
                           enum style style);

/* If the frames at `first` repeat those before them, prints one line for that and counts them. */
size_t fold_recursion(struct cp_sink *out, const struct clrpeek_frame *const *frames, size_t count,
                      size_t first);

enum stacks_print_flags {
    STACKS_ALL_FRAMES =
        1 << 0, /* otherwise recursion and the runtime's unnamed frames are folded */
    STACKS_NO_MESSAGES = 1 << 1, /* of exceptions */
    STACKS_FOLD_LIBRARIES = 1 << 2,
};

/* How many frames from `first` on are the libraries' own business. Of a run of theirs, the one that
 * the user's code called is not, nor is the innermost method of all. */
size_t count_library_frames(const struct clrpeek_frame *const *frames, size_t count, size_t first);

/* Prints one line for those, if there are any, and counts them. */
size_t fold_libraries(struct cp_sink *out, const struct clrpeek_frame *const *frames, size_t count,
                      size_t first);

void stack_group_print(struct cp_sink *out, const struct clrpeek_stack_group *group, unsigned flags,
                       const struct clrpeek_crash *crash);

/* By group, if they have groups. `crash` may be NULL. */
void stacks_print(struct cp_sink *out, const struct clrpeek_stacks *stacks, unsigned flags,
                  const struct clrpeek_crash *crash);
