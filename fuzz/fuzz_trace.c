/* Any bytes as a log, against the store that CLRPEEK_FUZZ_STORE names. */
#include <clrpeek/traces.h>
#include <string.h>

#include "symbols/traces/line_edits.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void collect(void *context, const char *bytes, size_t size)
{
    if (!cp_chars_append(context, bytes, size))
        abort();
}

static cp_chars filtered(const char *store, const uint8_t *data, size_t size, size_t step)
{
    cp_chars output = {0};
    struct clrpeek_symbolicator_options options = {
        .size = sizeof(options), .write = collect, .context = &output};
    struct clrpeek_symbolicator *symbolicator;
    if (clrpeek_symbolicator_open(store, &options, &symbolicator, NULL))
        abort();
    for (size_t at = 0; at < size; at += step) {
        if (clrpeek_symbolicator_feed(symbolicator, data + at, cp_min(step, size - at), NULL))
            abort();
    }
    if (clrpeek_symbolicator_finish(symbolicator, NULL))
        abort();
    clrpeek_symbolicator_close(symbolicator);
    return output;
}

static void require_equal(cp_chars output, const void *expected, size_t size)
{
    if (output.count != size || (size && memcmp(output.items, expected, size) != 0))
        abort();
    free(output.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Where the input is cut makes no difference. */
    const char *store = getenv("CLRPEEK_FUZZ_STORE");
    cp_chars whole = filtered(store, data, size, size);
    require_equal(filtered(store, data, size, size / 7 + 1), whole.items, whole.count);
    free(whole.items);

    /* Without symbols, all but UTF-16 passes through. */
    if (size && data[0] < 0xfe)
        require_equal(filtered("/dev/null", data, size, size), data, size);
    return 0;
}
