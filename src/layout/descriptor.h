/* A runtime's contract descriptor: its own account of its structures, globals and algorithms.
 *
 * A header leads to a JSON text and to a table of addresses. The text may name sub-descriptors of
 * the same form, such as the collector's, and all are searched as one. It follows
 * docs/design/datacontracts/contract-descriptor.md and data_descriptor.md of dotnet/runtime. */
#pragma once

#include "base/arena.h"
#include "base/memory.h"

enum {
    CP_DESCRIPTOR_PART_MAX = 16 /* .NET 11 has two */
};

/* A zeroed descriptor says nothing. */
struct cp_descriptor {
    struct cp_descriptor_part {
        const char *name;    /* NULL for the main one */
        struct json_t *root; /* NULL if it says nothing */
        struct cp_span pointers;
        bool is_unusable; /* it is damaged, or has an unknown format */
    } parts[CP_DESCRIPTOR_PART_MAX];
    size_t count;
    struct cp_arena arena;
};

/* Reads the descriptor whose header is at `address`, and its sub-descriptors. One that a core
 * leaves out says nothing. Damage to a sub-descriptor is no failure: see cp_descriptor_contract. */
CP_CHECKED cp_status cp_descriptor_read(struct cp_descriptor *descriptor, struct cp_memory *memory,
                                        uint64_t address, struct clrpeek_error *error);
void cp_descriptor_deinit(struct cp_descriptor *descriptor);

/* Each gives false where the descriptor is silent. */
bool cp_descriptor_offset(const struct cp_descriptor *descriptor, const char *type,
                          const char *field, uint64_t *offset);
bool cp_descriptor_size(const struct cp_descriptor *descriptor, const char *type, uint64_t *size);
bool cp_descriptor_global(const struct cp_descriptor *descriptor, const char *name,
                          uint64_t *value);

/* A contract's version, such as "2" or "c1", cut to fit. It is "" if it is no printable label, or
 * if the sub-descriptor of that name cannot be used. */
bool cp_descriptor_contract(const struct cp_descriptor *descriptor, const char *name, char *label,
                            size_t size);
