/* The assemblies that a target has loaded. Each is read from the file that is mapped where that is
 * possible, since it costs the target nothing, and otherwise from the target's memory. */
#pragma once

#include <clrpeek/stacks.h>

#include "runtime/user_code.h"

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
    const struct cp_user_code *user_code;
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
    void *copy;
    struct cp_source *source;  /* set if it is read from a file */
    const char *fetch_command; /* the source's */
    struct cp_range range;
    uint64_t first_page_hash;
};

/* `folders` and `user_code` are borrowed. */
void cp_images_init(struct cp_images *images, struct cp_source *source, const char *const *folders,
                    size_t folder_count, const struct cp_user_code *user_code);

/* Closes every image. More may be opened afterwards. */
void cp_images_close_all(struct cp_images *images);

CP_CHECKED cp_status cp_images_open(struct cp_images *images,
                                    const struct cp_image_location *location,
                                    const struct cp_image **image, struct clrpeek_error *error);

/* The file that is mapped at `address`, or NULL. */
const char *cp_images_path_at(const struct cp_images *images, uint64_t address);

/* Whose code a module is. `path` and `image` may be NULL. */
enum clrpeek_origin cp_images_origin(const struct cp_images *images, const char *module,
                                     const char *path, const struct cp_image *image);

/* Why the image's lines may be those of another build, or NULL. */
const char *cp_image_doubt(const struct cp_image *image);

/* Notes a PDB that cannot be used, or that is missing from the user's code. All packages that lack
 * one share a note, and the framework, which ships without, gets none. */
void cp_image_note_symbols(const struct cp_image *image, const char *module,
                           enum clrpeek_origin origin, struct cp_notes *notes);

/* Fills in a frame's file and line, with that note. A frame that comes with a `line_problem` gets
 * no line, which is a gap if the image has symbols. */
void cp_image_find_line(const struct cp_image *image, struct clrpeek_frame *frame,
                        struct cp_notes *notes);

/* Marks the frame's line as uncertain, which is a gap. `problem` is static. */
void cp_frame_doubt_line(struct clrpeek_frame *frame, const char *problem, struct cp_notes *notes);
