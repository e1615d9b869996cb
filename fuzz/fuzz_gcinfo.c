/* Input: a version and a CPU, frame flags, a 16-bit offset, then the blob. */
#include <assert.h>

#include "arch/arm64_calls.h"
#include "arch/x86_64_calls.h"
#include "coreclr/gcinfo.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void count(void *context, const struct cp_gcinfo_slot *slot)
{
    assert(slot->base <= CP_GCINFO_IN_REGISTER && slot->register_number < 32);
    ++*(size_t *)context;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    uint8_t choice = cp_cursor_u8(&input);
    enum cp_gcinfo_version version = CP_GCINFO_V2 + choice % 4;
    const struct cp_gcinfo_encoding *encoding = choice & 4 ? &cp_gcinfo_arm64 : &cp_gcinfo_x86_64;
    struct cp_gcinfo_frame frame = {.flags = cp_cursor_u8(&input)};
    frame.offset = cp_cursor_u16(&input);
    struct cp_span blob = cp_cursor_take(&input, cp_cursor_remaining(&input));

    struct cp_gcinfo_header header;
    cp_status status = cp_gcinfo_read_header(
        encoding, version, cp_span_slice(blob, 0, cp_min(blob.size, CP_GCINFO_HEADER_MAX)), &header,
        NULL);
    assert(status != CLRPEEK_TRUNCATED || blob.size < CP_GCINFO_HEADER_MAX);

    struct cp_gcinfo info;
    if (cp_gcinfo_open(encoding, version, blob, &info, NULL))
        return 0;
    uint32_t first;
    if (cp_gcinfo_first_interruptible(&info, frame.offset, header.code_length, &first))
        assert(cp_gcinfo_is_interruptible(&info, first));
    cp_gcinfo_is_safepoint(&info, frame.offset);

    size_t visited = 0;
    enum cp_gcinfo_coverage coverage;
    if (cp_gcinfo_live_slots(&info, &frame, count, &visited, &coverage, NULL))
        assert(!visited);
    return 0;
}
