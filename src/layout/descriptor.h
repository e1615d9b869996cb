/* The JSON of a runtime's contract descriptor. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct cp_descriptor {
    struct json_t *root;
    struct cp_span pointers;
};

CP_CHECKED cp_status cp_descriptor_init(struct cp_descriptor *descriptor, struct cp_span json,
                                        struct cp_span pointers, struct clrpeek_error *error);
void cp_descriptor_deinit(struct cp_descriptor *descriptor);

/* Each gives false where the descriptor is silent. */
bool cp_descriptor_offset(const struct cp_descriptor *descriptor, const char *type,
                          const char *field, uint64_t *offset);
bool cp_descriptor_size(const struct cp_descriptor *descriptor, const char *type, uint64_t *size);
bool cp_descriptor_global(const struct cp_descriptor *descriptor, const char *name,
                          uint64_t *value);
bool cp_descriptor_contract(const struct cp_descriptor *descriptor, const char *name,
                            uint64_t *version);
