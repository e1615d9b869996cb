#include "mono/operands_scan.h"

enum {
    CODE_MAX = 8192
};

/* `size` is 0 if unknown. */
static uint64_t search_function(struct cp_mono_scan *scan, uint64_t start, uint64_t size)
{
    uint8_t buffer[CODE_MAX];
    struct cp_reader reader = cp_reader_over(scan->search->memory);
    scan->code = cp_read_some(&reader, start, buffer, size ? cp_min(size, CODE_MAX) : CODE_MAX);
    scan->inside = (struct cp_range){start, start + scan->code.size};
    scan->reach = start + size;
    uint64_t found = cp_mono_scanner_of(scan->search->cpu)(scan);
    scan->code = (struct cp_span){0};
    return found;
}

uint64_t cp_mono_find_operand(const struct cp_mono_operand_search *search, struct cp_range function,
                              unsigned depth)
{
    struct cp_mono_scan scan = {search, .functions = {function.start}, .function_count = 1};
    uint64_t found = 0;
    for (size_t i = 0, level_end = 1; i < scan.function_count && !found; i++) {
        if (i == level_end) {
            level_end = scan.function_count;
            depth--;
        }
        scan.follows_calls = depth > 0;
        found = search_function(&scan, scan.functions[i], i ? 0 : cp_range_size(function));
    }
    return found;
}
