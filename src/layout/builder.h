/* Makes the layout of one build of any runtime from that runtime's tables.
 *
 * A row is declared once, with its cell in the base version. Every other version is a list of named
 * changes from the base or from another version. All those are for one CPU. A port lists what
 * another CPU changes from the same version on that one. These are the rows of the tables:
 *
 *   Declaration                               Change                   Holds
 *   FIELD(Type, Name, width, cell)            FIELD(Type, Name, cell)  an offset
 *   BITS(Type, Name, first bit, count, cell)  FIELD(Type, Name, cell)  a bit field's first byte
 *   SIZE(Type, cell)                          the same                 the size of a structure
 *   VALUE(Name, cell)                         the same                 a constant or an address
 *   CONTRACT(Name, "label")                   the same                 an algorithm's version
 *
 * A width is in bytes, and is 0 where only the address is wanted. A cell is a number, or NONE if
 * the version has no such thing. */
#pragma once

#include "layout/layout.h"

/* Cells that are not numbers. SLOT and LAST are entries of a table of addresses that the runtime
 * exports, counted from its start and from its end. */
#define CP_CELL_NONE (UINT64_C(1) << 63)
#define CP_CELL_SLOT_MAX 1024
#define CP_CELL_SLOT(index) (CP_CELL_NONE + 1 + (index))
#define CP_CELL_LAST(count) (CP_CELL_SLOT(CP_CELL_SLOT_MAX) + (count))

static inline bool cp_cell_is_slot(uint64_t cell)
{
    return cell >= CP_CELL_SLOT(0) && cell < CP_CELL_LAST(CP_CELL_SLOT_MAX);
}

struct cp_layout_change {
    unsigned item;
    uint64_t cell;
    const char *contract; /* the label, for a contract */
};

struct cp_layout_version {
    const char *name; /* the leading numbers that its releases share, such as "9" or "6.12" */
    const char *base; /* the version that it changes; NULL for that of the declarations */
    const struct cp_layout_change *changes;
    size_t change_count;
};

struct cp_layout_port {
    const char *cpu;     /* as struct cp_cpu names it */
    const char *version; /* NULL for what all its versions share, which comes before the rest */
    const struct cp_layout_change *changes;
    size_t change_count;
};

struct cp_layout_tables {
    const char *runtime; /* for messages */
    const struct cp_layout_row *rows;
    size_t row_count;
    const struct cp_layout_version *versions; /* oldest first */
    size_t version_count;
    const char *cpu; /* that the rows and the versions are for */
    const struct cp_layout_port *ports;
    size_t port_count;
};

/* `release` is the runtime's own, such as "6.8.0.105". An unknown one is refused by name. */
CP_CHECKED cp_status cp_layout_find_version(const struct cp_layout_tables *tables,
                                            const char *release,
                                            const struct cp_layout_version **version,
                                            struct clrpeek_error *error);

/* Gives each row's cell in that version. `cells` has room for all the rows. */
void cp_layout_list_cells(const struct cp_layout_tables *tables,
                          const struct cp_layout_version *version, struct cp_layout_change *cells);

/* Turns those into the cells for `cpu`. A version that has no port for it is refused by name. */
CP_CHECKED cp_status cp_layout_port_cells(const struct cp_layout_tables *tables,
                                          const struct cp_layout_version *version, const char *cpu,
                                          struct cp_layout_change *cells,
                                          struct clrpeek_error *error);

/* `slots` is the runtime's table of 64-bit addresses, if it has one. */
void cp_layout_build(const struct cp_layout_tables *tables, const struct cp_layout_change *cells,
                     struct cp_span slots, struct cp_layout *layout);
