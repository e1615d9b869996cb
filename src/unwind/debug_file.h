/* Finding the separate debug file of an image, on local disks only. */
#pragma once

#include <libelf.h>

#include "target/elf_image.h"
#include "unwind/native.h"

struct cp_build_id_text {
    char hex[2 * CP_BUILD_ID_MAX + 1];
};

struct cp_build_id_text cp_build_id_text(const struct cp_elf_image *image);

/* A file with the image's build id or, failing one, the checksum that `own` links to; else NULL.
 * `own` is the image's own file, and may be NULL. */
Elf *cp_debug_file_find(struct cp_source *source, const struct cp_native_options *options,
                        const struct cp_elf_image *image, Elf *own);
