/* Any bytes as an msym, and as sequence points in memory. */
#include "format/msym.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_span bytes = {data, size};
    struct cp_cursor cursor = cp_cursor_at(bytes, 0);
    struct cp_seq_points_header header = cp_seq_points_read_header(&cursor);
    struct cp_seq_points points = {cp_cursor_take(&cursor, header.data_size),
                                   header.has_debug_data};
    uint32_t il_offset;
    cp_seq_points_find(points, UINT32_MAX, &il_offset);
    cp_seq_points_next(points, 0);

    struct cp_msym msym;
    if (cp_msym_init(&msym, bytes, NULL))
        return 0;
    CP_FOR_EACH(method, &msym.methods) {
        size_t count;
        const struct cp_msym_method *run = cp_msym_find(&msym, method->token, &count);
        if (method < run || method >= run + count)
            abort();
        cp_seq_points_find(method->points, UINT32_MAX, &il_offset);
    }
    cp_msym_deinit(&msym);
    return 0;
}
