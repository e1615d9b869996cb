/* Arrays, and the types of the class library that are shown by what they hold, not by their fields.
 */
#pragma once

#include "analysis/values/reader.h"

struct cp_view {
    /* The library's type, whose fields are left out. */
    const struct cp_shape *shape;
    /* Adds the contents, and may add fields. NULL for an ordinary object. */
    void (*open)(struct cp_value_reader *reader, struct cp_datum object,
                 struct clrpeek_value *value, struct cp_value_list *fields);
};

/* Also sets what the value says while it is closed: its kind, and its length or message. */
struct cp_view cp_view_of(struct cp_value_reader *reader, struct cp_datum object,
                          struct clrpeek_value *value);
