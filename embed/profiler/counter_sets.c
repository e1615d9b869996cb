#include "profiler/counter_sets.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* mov REGISTER, CONSTANT. The constant has eight bytes after a REX.W prefix, and otherwise four. */
enum {
    MOVE_CONSTANT = 0xb8,
    REX_W = 0x48,
    OPCODE_MASK = 0xf8,
};

/* Any constant may be tried, so a bad address must not fault. */
static bool read_own_memory(uintptr_t address, void *into, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec ours = {into, size}, theirs = {(void *)address, size};
    return process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static const struct cp_counter_set *set_around(uintptr_t hits, const unsigned char *il,
                                               uint32_t il_size)
{
    uintptr_t address = hits - offsetof(struct cp_counter, hits);
    struct cp_counter counter;
    if (!read_own_memory(address, &counter, sizeof(counter)))
        return NULL;
    uintptr_t index = (uintptr_t)counter.instruction - (uintptr_t)il;
    uintptr_t set = address - index * sizeof(counter) - offsetof(struct cp_counter_set, counters);
    uint32_t count;
    if (index >= il_size || !read_own_memory(set, &count, sizeof(count)) || count != il_size)
        return NULL;
    return (const struct cp_counter_set *)set; /* NOLINT(performance-no-int-to-ptr) */
}

const struct cp_counter_set *cp_counter_set_find(MonoMethod *method, MonoJitInfo *code)
{
    MonoMethodHeader *header = mono_method_get_header(method);
    if (!header)
        return NULL;
    uint32_t il_size;
    const unsigned char *il = mono_method_header_get_code(header, &il_size, NULL);
    const uint8_t *bytes = mono_jit_info_get_code_start(code);
    size_t size = (size_t)mono_jit_info_get_code_size(code);

    const struct cp_counter_set *set = NULL;
    for (size_t at = 1; at < size && !set; at++) {
        size_t width = (bytes[at - 1] & OPCODE_MASK) == REX_W ? sizeof(uint64_t) : sizeof(uint32_t);
        if ((bytes[at] & OPCODE_MASK) != MOVE_CONSTANT || width >= size - at)
            continue;
        uintptr_t constant = 0;
        memcpy(&constant, bytes + at + 1, width);
        set = set_around(constant, il, il_size);
    }
    mono_metadata_free_mh(header);
    return set;
}
