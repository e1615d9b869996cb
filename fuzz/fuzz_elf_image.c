/* The input is a module, both as it lies in memory and as a file on disk. */
#include "target/elf_image.h"
#include "target/file_traits.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    BASE = 0x400000
};

struct module {
    struct cp_source source;
    struct cp_span bytes;
};

static cp_status read_module(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    const struct module *module = CP_CONTAINER_OF(memory, struct module, source.memory);
    struct cp_span rest = cp_span_from(module->bytes, address - BASE);
    *done = cp_min(rest.size, size);
    if (*done)
        memcpy(buffer, rest.data, *done);
    return *done == size ? CLRPEEK_OK : CLRPEEK_UNMAPPED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_region region = {.range = {BASE, BASE + size}};
    struct module module = {{.memory = {read_module}, .regions = {&region, 1, 1}}, {data, size}};
    struct cp_elf_image image;
    struct cp_range symbol;
    if (cp_elf_image_read(&module.source, &region, &image))
        cp_elf_image_export(&module.source, &image, "g_dacTable", &symbol);

    struct cp_file_traits traits = cp_file_traits_of(module.bytes, NULL);
    for (size_t i = 0; i < traits.mark_count; i++) {
        struct cp_span mark = traits.marks[i].bytes;
        if (!cp_fits((uint64_t)(mark.data - data), mark.size, size))
            abort();
    }
    return 0;
}
