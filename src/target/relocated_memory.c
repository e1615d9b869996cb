#include "target/relocated_memory.h"

#include "base/holes.h"
#include "target/elf_image.h"

static cp_status read_relocated(struct cp_memory *memory, uint64_t address, void *buffer,
                                size_t size, size_t *done)
{
    struct cp_relocated_memory *self = CP_CONTAINER_OF(memory, struct cp_relocated_memory, memory);
    cp_status status = self->inner->read(self->inner, address, buffer, size, done);
    if (!status || size != CP_POINTER_SIZE || self->source->live)
        return status;
    CP_IGNORE_HOLES();
    /* Elsewhere the program may have changed the word since. */
    struct cp_elf_image image;
    uint64_t word = cp_elf_image_containing(self->source, address, &image) &&
                            cp_range_contains(image.relro, address)
                        ? cp_elf_image_relocated(self->source, &image, address)
                        : 0;
    if (!word)
        return status;
    memcpy(buffer, &word, *done = size);
    return CLRPEEK_OK;
}

struct cp_relocated_memory cp_relocated_memory_over(struct cp_memory *inner,
                                                    struct cp_source *source)
{
    return (struct cp_relocated_memory){{read_relocated}, inner, source};
}
