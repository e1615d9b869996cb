/* ELF programs and libraries as they lie in a target's memory. */
#pragma once

#include "target/source.h"

struct cp_elf_image {
    const char *path;
    struct cp_range range; /* all of its loaded segments; the ELF header is at the start */
    struct cp_range data;  /* its writable segments, as far as the file initialises them */
    struct cp_range relro; /* the part of those that only the loader writes, such as the GOT */
    uint64_t bias;         /* a loaded address less the address in the file */
    uint64_t dynamic;      /* the address of its dynamic section, or 0 */
    uint8_t build_id[CP_BUILD_ID_MAX];
    size_t build_id_size; /* 0 if it has none */
};

/* Reads the image whose header starts `region`. False if there is none. */
bool cp_elf_image_read(struct cp_source *source, const struct cp_region *region,
                       struct cp_elf_image *image);

/* Finds the image that holds `address`. */
bool cp_elf_image_containing(struct cp_source *source, uint64_t address,
                             struct cp_elf_image *image);

/* Looks a defined symbol up in the dynamic symbol table. */
bool cp_elf_image_export(struct cp_source *source, const struct cp_elf_image *image,
                         const char *name, struct cp_range *symbol);

/* The address within the image that the loader has written to `slot`, for a core that leaves that
 * page out. 0 if it has written none. */
uint64_t cp_elf_image_relocated(struct cp_source *source, const struct cp_elf_image *image,
                                uint64_t slot);

/* The same for each of `count` words from `start`, as far as it is 0. */
void cp_elf_image_relocate(struct cp_source *source, const struct cp_elf_image *image,
                           uint64_t start, uint64_t *words, size_t count);
