/* Arrays, and the types of the class library that are shown by what they hold, not by their fields.
 */
#pragma once

#include "analysis/values/collections.h"
#include "analysis/values/reader.h"

struct cp_view {
    /* The library's type, whose fields are left out. May be NULL. */
    const struct cp_shape *shape;
    /* Adds the contents, and may add fields. NULL for an ordinary object, and one that is text. */
    void (*open)(struct cp_value_reader *reader, struct cp_view *view, struct clrpeek_value *value,
                 struct cp_value_list *fields);

    /* Private. */
    struct cp_datum object;
    struct cp_collection walk;
};

/* Also sets what the value says while it is closed: its kind, and its length or text. */
void cp_view_init(struct cp_view *view, struct cp_value_reader *reader, struct cp_datum object,
                  struct clrpeek_value *value);

/* The next item of a collection that has more. */
struct clrpeek_value *cp_value_of_next_item(struct cp_value_reader *reader,
                                            struct cp_collection *walk);
