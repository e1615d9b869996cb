#include "api/answers.h"

#include <clrpeek/answers.h>
#include <string.h>

struct cp_answer {
    LIST_ENTRY(cp_answer) link;
    struct cp_arena arena;
    struct cp_notes notes;
    struct clrpeek_answer_info info;
    max_align_t record[];
};

cp_status cp_answers_add(struct cp_answers *answers, struct cp_arena *arena, struct cp_notes *notes,
                         const void *record, size_t size, const void **answer,
                         struct clrpeek_error *error)
{
    struct cp_answer *added = malloc(sizeof(*added) + size);
    if (!added)
        return cp_fail_no_memory(error);
    cp_notes_sort(notes);
    added->arena = *arena;
    added->notes = *notes;
    added->info = (struct clrpeek_answer_info){.complete = !notes->gaps,
                                               .diagnostics = notes->diagnostics.items,
                                               .diagnostic_count = notes->diagnostics.count};
    *arena = (struct cp_arena){0};
    *notes = (struct cp_notes){0};
    LIST_INSERT_HEAD(answers, added, link);

    /* `answer` is really a pointer to a record's own type. */
    const void *copy = memcpy(added->record, record, size);
    memcpy(answer, &copy, sizeof(copy));
    return CLRPEEK_OK;
}

static void destroy(void *data)
{
    struct cp_answer *answer = data;
    cp_arena_deinit(&answer->arena);
    cp_notes_deinit(&answer->notes);
    free(answer);
}

void cp_answer_hand_over(const void *answer, struct cp_arena *arena)
{
    struct cp_answer *owner = answer ? CP_CONTAINER_OF(answer, struct cp_answer, record) : NULL;
    /* If memory runs out, it stays with its snapshot. */
    if (owner && cp_arena_defer(arena, destroy, owner))
        LIST_REMOVE(owner, link);
}

void cp_answers_free_all(struct cp_answers *answers)
{
    for (struct cp_answer *each = LIST_FIRST(answers), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        destroy(each);
    }
    LIST_INIT(answers);
}

void clrpeek_answer_free(const void *answer)
{
    if (!answer)
        return;
    struct cp_answer *owner = CP_CONTAINER_OF(answer, struct cp_answer, record);
    LIST_REMOVE(owner, link);
    destroy(owner);
}

const struct clrpeek_answer_info *clrpeek_answer_describe(const void *answer)
{
    return &CP_CONTAINER_OF(answer, struct cp_answer, record)->info;
}
