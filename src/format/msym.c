#include "format/msym.h"

#include "format/leb128.h"

static int compare_methods(const void *left, const void *right)
{
    const struct cp_msym_method *a = left, *b = right;
    uint64_t a_key = (uint64_t)a->token << 32 | a->index;
    uint64_t b_key = (uint64_t)b->token << 32 | b->index;
    return (a_key > b_key) - (a_key < b_key);
}

cp_status cp_msym_init(struct cp_msym *msym, struct cp_span bytes, struct clrpeek_error *error)
{
    *msym = (struct cp_msym){0};
    struct cp_cursor cursor = cp_cursor_at(bytes, 0);
    for (uint32_t left = cp_leb128_u32(&cursor); left && !cursor.failed; left--) {
        struct cp_msym_method method = {.token = cp_leb128_u32(&cursor)};
        method.index = cp_leb128_u32(&cursor);
        method.points = cp_seq_points_read(&cursor);
        if (!cp_vector_push(&msym->methods, method)) {
            cp_msym_deinit(msym);
            return cp_fail_no_memory(error);
        }
    }
    /* The format has no signature, so its length is the only check. */
    if (cursor.failed || cp_cursor_remaining(&cursor)) {
        cp_msym_deinit(msym);
        return cp_fail(error, CLRPEEK_CORRUPT, "it is cut short or damaged");
    }
    cp_vector_sort(&msym->methods, compare_methods);
    return CLRPEEK_OK;
}

void cp_msym_deinit(struct cp_msym *msym)
{
    cp_vector_deinit(&msym->methods);
}

/* How many entries have a token below `token`. */
static size_t count_below(const struct cp_msym *msym, uint64_t token)
{
    size_t low = 0, high = msym->methods.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (msym->methods.items[middle].token < token)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct cp_msym_method *cp_msym_find(const struct cp_msym *msym, uint32_t token, size_t *count)
{
    size_t first = count_below(msym, token);
    *count = count_below(msym, (uint64_t)token + 1) - first;
    return *count ? &msym->methods.items[first] : NULL;
}
