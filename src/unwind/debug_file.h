/* Finding the separate debug file of an image, on local disks only. */
#pragma once

#include "target/elf_image.h"
#include "unwind/elf_file.h"
#include "unwind/native.h"

/* A file with the image's build id or, failing one, the checksum that `own` links to; else NULL.
 * `own` is the image's own file, and may be NULL. */
struct cp_elf_file *cp_debug_file_find(struct cp_source *source,
                                       const struct cp_native_options *options,
                                       const struct cp_elf_image *image,
                                       const struct cp_elf_file *own);
