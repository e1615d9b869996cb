/* Turning objects and variables into trees of values, within limits. */
#pragma once

#include "runtime/objects.h"

/* Values in one answer, which take about 150 bytes each. Long text counts as several. */
enum {
    CP_VALUES_MAX = 2 * 1000 * 1000
};

/* The caller fills in the first two members, with no zero among the limits but `depth`. */
struct cp_value_reader {
    struct cp_runtime *runtime;
    struct clrpeek_show_options limits;

    /* Once it is set, nothing more is opened, and what was read must be thrown away. */
    cp_status status;
    struct clrpeek_error error;

    /* Private. */
    uint64_t spent;
    unsigned depth, nesting;              /* of the objects, and of all values, that are open */
    struct cp_map opened;                 /* by address: the depth at which each object was */
    const struct cp_open_struct *structs; /* those open within the innermost object */
    struct clrpeek_value spare;
};

void cp_value_reader_deinit(struct cp_value_reader *reader);

/* Comes between values that stand alone, so that neither says that the other has an object. */
void cp_value_reader_forget(struct cp_value_reader *reader);

/* Whether the answer has reached CP_VALUES_MAX, which is then noted as a gap, or has failed. */
bool cp_value_reader_is_spent(struct cp_value_reader *reader);

/* Gives `status`, with its error. */
CP_CHECKED cp_status cp_value_reader_check(const struct cp_value_reader *reader,
                                           struct clrpeek_error *error);

/* Values live in the runtime's arena. None of the calls below gives NULL. */

struct clrpeek_value *cp_value_of_object(struct cp_value_reader *reader, uint64_t address);
struct clrpeek_value *cp_value_at(struct cp_value_reader *reader, const struct cp_slot *slot,
                                  struct cp_place place);

/* ---- For the other files of this folder ---- */

struct clrpeek_value *cp_value_new(struct cp_value_reader *reader, enum clrpeek_value_kind kind);

/* It also notes a gap. */
struct clrpeek_value *cp_value_unreadable(struct cp_value_reader *reader, const char *reason);

/* Counts a long text towards the limit of the answer. */
void cp_value_reader_spend(struct cp_value_reader *reader, const char *text);

/* An absent datum is unreadable. */
struct clrpeek_value *cp_value_of_datum(struct cp_value_reader *reader, struct cp_datum datum);

/* Formats into the arena. */
const char *cp_value_text(struct cp_value_reader *reader, const char *format, ...) CP_PRINTF(2, 3);

/* A list being made. It starts zeroed, and is finished exactly once. */
struct cp_value_list {
    CP_VECTOR(const struct clrpeek_value *) values;
};

void cp_value_list_add(struct cp_value_reader *reader, struct cp_value_list *list,
                       const struct clrpeek_value *value);
void cp_value_list_finish(struct cp_value_reader *reader, struct cp_value_list *list,
                          const struct clrpeek_value *const **values, size_t *count);

/* Whether the collection that is being opened may have another item. */
bool cp_value_list_has_room(struct cp_value_reader *reader, const struct cp_value_list *items);

/* Sets the value's items, and marks it if they are fewer than its length. */
void cp_value_set_items(struct cp_value_reader *reader, struct clrpeek_value *value,
                        struct cp_value_list *items);
