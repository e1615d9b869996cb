/* What comes with every answer: its diagnostics, and its end. Part of <clrpeek/clrpeek.h>.
 *
 * An answer is the record that a question to a snapshot or an assembly gives back, such as a
 * `struct clrpeek_stacks`. It is the same whichever questions were asked before it. */
#ifndef CLRPEEK_ANSWERS_H
#define CLRPEEK_ANSWERS_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

struct clrpeek_answer_info {
    uint32_t complete; /* 0 if anything is missing from this answer */
    uint32_t padding;
    const struct clrpeek_diagnostic *const *diagnostics; /* by code, those of the target first */
    size_t diagnostic_count;
};

/* `answer` is the very pointer that the question gave. The result lasts as long as the answer. */
CLRPEEK_API const struct clrpeek_answer_info *clrpeek_answer_describe(const void *answer);

/* Frees an answer and all that it points to, before its snapshot or assembly does. Other answers
 * stay as they are. Accepts NULL. */
CLRPEEK_API void clrpeek_answer_free(const void *answer);

/* Frees all of a snapshot's answers, and starts the sum of clrpeek_snapshot_describe() afresh. What
 * it has worked out, such as the graph, stays, and so do the gaps in that. */
CLRPEEK_API void clrpeek_snapshot_forget(struct clrpeek_snapshot *snapshot);

/* How many more bytes this process can take from the machine and from its cgroup, which may be the
 * target's too. A graph that needs more is refused by default. UINT64_MAX if neither tells. */
CLRPEEK_API uint64_t clrpeek_memory_available(void);

#ifdef __cplusplus
}
#endif

#endif
