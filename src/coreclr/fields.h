/* The fields that a loaded type declares itself: instance fields first, then static ones. */
#pragma once

#include "classlib/rows.h"
#include "coreclr/types.h"

struct cp_clr_field_list {
    uint64_t descriptions;
    uint32_t instance_count, static_count;
};

struct cp_clr_field {
    uint32_t token;
    /* A primitive, PTR, BYREF, VALUETYPE, or CLASS for every object reference. */
    enum cp_element_type element;
    /* From the start of a struct, of an object's data, or of the type's statics. */
    uint32_t offset;
    bool is_thread_static, is_in_image;
};

CP_CHECKED cp_status cp_clr_fields_list(struct cp_clr *clr, const struct cp_clr_type *type,
                                        struct cp_clr_field_list *list,
                                        struct clrpeek_error *error);

struct cp_clr_field cp_clr_field_at(struct cp_layout_reader *reader,
                                    const struct cp_clr_field_list *list, uint32_t index);

/* Where a class's own instance field lies, from the address of the object. A field that the class
 * lacks is noted as a gap. */
CP_CHECKED cp_status cp_clr_field_offset(struct cp_clr *clr, uint64_t handle, enum cp_field_id id,
                                         uint64_t *offset, struct clrpeek_error *error);
