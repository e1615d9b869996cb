/* Makes the declarations in a table expand to the members of an array of struct cp_layout_row. */
#include <limits.h>

#define NONE CP_CELL_NONE
#define SLOT(index) CP_CELL_SLOT(index)
#define LAST(count) CP_CELL_LAST(count)

#define FIELD(type, name, width, cell)                                                             \
    {#type "." #name, #type, #name, CP_ITEM_FIELD, width, 0, 0, cell, NULL},
#define BITS(type, name, first, count, cell)                                                       \
    {#type "." #name, #type, #name, CP_ITEM_FIELD, ((first) + (count) + CHAR_BIT - 1) / CHAR_BIT,  \
     first,           count, cell,  NULL},
#define SIZE(type, cell) {"the size of " #type, #type, NULL, CP_ITEM_SIZE, 0, 0, 0, cell, NULL},
#define VALUE(name, cell) {#name, NULL, #name, CP_ITEM_VALUE, 0, 0, 0, cell, NULL},
#define CONTRACT(name, label) {#name, NULL, #name, CP_ITEM_CONTRACT, 0, 0, 0, 0, label},
