#include "analysis/values/items.h"

#include "analysis/values/show.h"
#include "analysis/values/views.h"

/* It leaves `walk` empty if the collection cannot be read. */
static cp_status begin(struct cp_runtime *runtime, uint64_t address, struct cp_collection *walk,
                       struct clrpeek_error *error)
{
    cp_status status = cp_require_in_heap(runtime, address, error);
    if (status)
        return status;
    struct cp_datum object = cp_object_at(runtime, address);
    enum cp_collection_state state = cp_collection_open(object, walk);
    if (state == CP_COLLECTION_NONE)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s is not a collection that clrpeek can read",
                       object.shape->name ?: "the object");
    if (state == CP_COLLECTION_DAMAGED) {
        cp_note_gap(runtime->notes, CP_VALUES_MISSING,
                    "the items of some collections cannot be read");
        *walk = (struct cp_collection){0};
    }
    return CLRPEEK_OK;
}

cp_status cp_items_read(struct cp_runtime *runtime, const struct clrpeek_items_options *options,
                        const struct clrpeek_show_options *limits, struct clrpeek_items *answer,
                        struct clrpeek_error *error)
{
    struct cp_collection walk;
    cp_status status = CLRPEEK_OK;
    if (options->from)
        walk = *(const struct cp_collection *)options->from;
    else if ((status = begin(runtime, options->address, &walk, error)))
        return status;
    answer->first = walk.given;
    answer->length = walk.length;

    CP_CLEANUP(cp_value_reader_deinit)
    struct cp_value_reader reader = {.runtime = runtime, .limits = *limits};
    struct cp_value_list items = {0};
    /* A batch of large items ends early, well before the limit of an answer would cut one. */
    while (cp_collection_has_more(&walk) && items.values.count < limits->max_items &&
           reader.spent < CP_VALUES_MAX / 64 && !reader.status) {
        cp_value_reader_forget(&reader);
        cp_value_list_add(&reader, &items, cp_value_of_next_item(&reader, &walk));
    }
    cp_value_list_finish(&reader, &items, &answer->items, &answer->item_count);
    if (cp_collection_has_more(&walk) &&
        !(answer->rest = cp_arena_copy(runtime->arena, &walk, sizeof(walk))))
        return cp_fail_no_memory(error);
    return cp_value_reader_check(&reader, error);
}
