#include "coreclr/runtime_functions.h"

static uint64_t relative_address(struct cp_layout_reader *reader,
                                 const struct cp_clr_function_table *table, uint32_t index,
                                 enum cp_clr_item field)
{
    uint64_t entry = table->entries + index * layout_value(reader, CLR_SIZEOF_RuntimeFunction);
    return table->base + layout_read(reader, entry, field);
}

struct cp_unwind_function cp_clr_function_at(struct cp_layout_reader *reader,
                                             const struct cp_clr_function_table *table,
                                             uint32_t index)
{
    struct cp_unwind_function function = {.base = table->base};
    function.code.start = relative_address(reader, table, index, CLR_RuntimeFunction_BeginAddress);
    function.unwind_info = relative_address(reader, table, index, CLR_RuntimeFunction_UnwindData);
    if (layout_has(reader->layout, CLR_RuntimeFunction_EndAddress)) {
        function.code.end = relative_address(reader, table, index, CLR_RuntimeFunction_EndAddress);
    } else {
        uint64_t length = layout_read(reader, function.unwind_info, CLR_UnwindData_Length) &
                          layout_value(reader, CLR_UnwindLengthMask);
        function.code.end =
            function.code.start + length * layout_value(reader, CLR_UnwindLengthUnit);
    }
    return function;
}

bool cp_clr_function_find(struct cp_layout_reader *reader,
                          const struct cp_clr_function_table *table, uint64_t address,
                          uint32_t *index)
{
    if (table->count == 0)
        return false;
    /* The same probes as the runtime's own search, since a small core holds only those. */
    uint32_t low = 0, high = table->count - 1;
    while (low < high && layout_ok(reader)) {
        enum {
            LINEAR_BELOW = 10
        };
        uint32_t middle = high - low > LINEAR_BELOW ? low + (high - low) / 2 : low + 1;
        if (address < relative_address(reader, table, middle, CLR_RuntimeFunction_BeginAddress))
            high = middle - 1;
        else
            low = middle;
    }
    *index = low;
    return cp_range_contains(cp_clr_function_at(reader, table, low).code, address) &&
           layout_ok(reader);
}
