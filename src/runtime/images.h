/* The assemblies that a target has loaded. Each is read from the file that is mapped where that is
 * possible, since it costs the target nothing, and otherwise from the target's memory. */
#pragma once

#include <clrpeek/stacks.h>

#include "symbols/assembly.h"
#include "target/source.h"

/* Real assemblies stay below a few hundred megabytes. */
enum {
    CP_IMAGE_MAX_SIZE = 1 << 30
};

/* For a target that runs on, and loads and unloads assemblies, while its images stay open. */
struct cp_image_watch {
    /* An image is opened once, and serves again while its first page reads the same through this.
     */
    struct cp_memory *memory;
    void (*refresh_mappings)(void *context);
    void *context;
};

struct cp_images {
    struct cp_source *source;
    struct cp_symbol_search search;
    CP_VECTOR(struct cp_image *) opened;
    struct cp_image_watch watch; /* zeroed for a snapshot */
    const char *neighbour; /* or NULL; the symbols of an image with no file may lie beside it */
};

/* Where a runtime says that an assembly is. */
struct cp_image_location {
    struct cp_range range;
    enum cp_image_form form;
    struct cp_range metadata; /* empty if the runtime does not say */
};

struct cp_image {
    struct cp_assembly *assembly;
    const char *path; /* NULL if it was not loaded from a file */
    bool is_bundled;  /* the file is a single-file program that holds it */

    /* Private. */
    struct cp_span mapped_file;
    void *copy;
    struct cp_range range;
    uint64_t first_page_hash;
};

/* `folders` is borrowed. */
void cp_images_init(struct cp_images *images, struct cp_source *source, const char *const *folders,
                    size_t folder_count);

/* Closes every image. More may be opened afterwards. */
void cp_images_close_all(struct cp_images *images);

CP_CHECKED cp_status cp_images_open(struct cp_images *images,
                                    const struct cp_image_location *location,
                                    const struct cp_image **image, struct clrpeek_error *error);

/* The file that is mapped at `address`, or NULL. */
const char *cp_images_path_at(const struct cp_images *images, uint64_t address);

/* Notes a PDB that is missing or cannot be used. */
void cp_image_note_symbols(const struct cp_image *image, const char *module,
                           struct cp_notes *notes);

/* Fills in a frame's file and line, with that note. */
void cp_image_find_line(const struct cp_image *image, struct clrpeek_frame *frame,
                        struct cp_notes *notes);
