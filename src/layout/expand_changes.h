/* After expand_rows.h, makes a version's changes expand to the members of an array of struct
 * cp_layout_change. ITEM(name) must give the runtime's own number for a row. */
#undef FIELD
#undef BITS
#undef SIZE
#undef VALUE
#undef CONTRACT

#define FIELD(type, name, cell) {ITEM(type##_##name), cell, NULL},
#define SIZE(type, cell) {ITEM(SIZEOF_##type), cell, NULL},
#define VALUE(name, cell) {ITEM(name), cell, NULL},
#define CONTRACT(name, label) {ITEM(CONTRACT_##name), 0, label},
