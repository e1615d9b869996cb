#include "runtime/images.h"

#include "format/pe.h"

enum {
    PAGE = 4096
};

static cp_status open_target_path(void *source, const char *path, int *fd,
                                  struct clrpeek_error *error)
{
    return cp_source_open_path(source, path, fd, error);
}

static struct cp_file_copy *find_in_stores(void *source, const struct cp_wanted_file *wanted,
                                           const char *image_path)
{
    return cp_source_find_in_stores(source, wanted, image_path);
}

void cp_images_init(struct cp_images *images, struct cp_source *source, const char *const *folders,
                    size_t folder_count, const struct cp_user_code *user_code)
{
    *images = (struct cp_images){
        source,
        {folders, folder_count, open_target_path, source, &source->watch, find_in_stores},
        .user_code = user_code};
}

static void close_bytes(struct cp_image *image)
{
    if (image->assembly)
        cp_assembly_close(image->assembly);
    free(image->copy);
    *image = (struct cp_image){.path = image->path};
}

void cp_images_close_all(struct cp_images *images)
{
    CP_FOR_EACH(image, &images->opened) {
        close_bytes(*image);
        free(*image);
    }
    cp_vector_deinit(&images->opened);
}

const char *cp_images_path_at(const struct cp_images *images, uint64_t address)
{
    const struct cp_region *region = cp_source_find_region(images->source, address);
    return region && cp_region_has_file(region) ? region->path : NULL;
}

static cp_status open_from_file(struct cp_images *images, const struct cp_image_location *location,
                                struct cp_image *image, struct clrpeek_error *error)
{
    const struct cp_region *region = cp_source_find_region(images->source, location->range.start);
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    bool verified;
    cp_status status = cp_source_copy_mapped(images->source, region, &file, &verified, error);
    if (status)
        return status;

    /* In a single-file program, the assembly starts some way into the file. */
    uint64_t offset = region->file_offset + (location->range.start - region->range.start);
    image->is_bundled = offset != 0;
    image->source = images->source;
    return cp_assembly_open_file(file, offset, image->path, &images->search, &image->assembly,
                                 error);
}

/* Passes over the holes between a loaded image's sections, and the pages that a core lacks. */
static cp_status copy_readable_pages(struct cp_source *source, struct cp_range range,
                                     struct cp_range needed, uint8_t *copy,
                                     struct clrpeek_error *error)
{
    for (uint64_t address = range.start; address < range.end;) {
        size_t done;
        cp_status status = source->memory.read(
            &source->memory, address, copy + (address - range.start), range.end - address, &done);
        struct cp_range hole = {address + done, cp_align_up(address + done + 1, PAGE)};
        bool is_missed =
            status != CLRPEEK_UNMAPPED && hole.start < needed.end && needed.start < hole.end;
        if (status && (hole.end < hole.start || is_missed)) {
            struct cp_reader failure = {.status = status, .bad_address = hole.start};
            return cp_reader_check(&failure, "its metadata", error);
        }
        address = status ? hole.end : range.end;
    }
    return CLRPEEK_OK;
}

static cp_status open_from_memory(struct cp_images *images, const char *path, struct cp_range range,
                                  enum cp_image_form form, struct cp_range needed,
                                  struct cp_image *image, struct clrpeek_error *error)
{
    close_bytes(image);
    uint64_t size = range.end - range.start;
    if (size == 0 || size > CP_IMAGE_MAX_SIZE)
        return cp_fail(error, CLRPEEK_LIMIT, "its size is not believable");

    /* Fail before copying megabytes that would be of no use. */
    struct cp_reader reader = cp_reader_over(&images->source->memory);
    cp_read_u8(&reader, needed.start);
    cp_read_u8(&reader, range.start);
    if (reader.status)
        return cp_reader_check(&reader, "its metadata", error);

    image->copy = calloc(size, 1);
    if (!image->copy)
        return cp_fail_no_memory(error);
    cp_status status = copy_readable_pages(images->source, range, needed, image->copy, error);
    if (status)
        return status;
    return cp_assembly_open((struct cp_span){image->copy, size}, form, path, &images->search,
                            &image->assembly, error);
}

static cp_status open_image(struct cp_images *images, const struct cp_image_location *location,
                            struct cp_image *image, struct clrpeek_error *error)
{
    if (image->path && open_from_file(images, location, image, error) == CLRPEEK_OK)
        return CLRPEEK_OK;

    /* Where there is a file, what is wrong with it tells the user most. */
    if (image->path)
        error = NULL;
    const char *path = image->path ? image->path : images->neighbour;
    bool knows_metadata = location->metadata.start < location->metadata.end;
    struct cp_range needed = knows_metadata ? location->metadata : location->range;
    cp_status status =
        open_from_memory(images, path, location->range, location->form, needed, image, error);
    if (status && knows_metadata)
        status = open_from_memory(images, path, needed, CP_IMAGE_METADATA, needed, image, error);
    return status;
}

/* The page has the headers, with their stamp of the contents, and the first methods. */
static uint64_t hash_first_page(struct cp_memory *memory, struct cp_range range)
{
    uint8_t page[PAGE];
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_span bytes =
        cp_read_some(&reader, range.start, page, cp_min(cp_range_size(range), PAGE));
    return cp_hash_bytes(bytes.data, bytes.size);
}

static const struct cp_image *find_opened(const struct cp_images *images, struct cp_range range,
                                          uint64_t hash)
{
    CP_FOR_EACH(each, &images->opened) {
        const struct cp_image *image = *each;
        if (image->assembly && image->range.start == range.start && image->range.end == range.end &&
            image->first_page_hash == hash)
            return image;
    }
    return NULL;
}

cp_status cp_images_open(struct cp_images *images, const struct cp_image_location *location,
                         const struct cp_image **image, struct clrpeek_error *error)
{
    uint64_t hash = 0;
    if (images->watch.memory) {
        hash = hash_first_page(images->watch.memory, location->range);
        const struct cp_image *known = find_opened(images, location->range, hash);
        if (known) {
            *image = known;
            return CLRPEEK_OK;
        }
        images->watch.refresh_mappings(images->watch.context);
    }
    struct cp_image *opened = calloc(1, sizeof(*opened));
    if (!opened || !cp_vector_push(&images->opened, opened)) {
        free(opened);
        return cp_fail_no_memory(error);
    }
    if (location->form != CP_IMAGE_METADATA)
        opened->path = cp_images_path_at(images, location->range.start);

    cp_status status = open_image(images, location, opened, error);
    /* The hash is older than the copy. One assembly must never be kept under another's. */
    if (images->watch.memory && hash != hash_first_page(&images->source->memory, location->range))
        status = cp_fail(error, CLRPEEK_CHANGED, "it was unloaded while it was being read");
    opened->fetch_command = images->source->fetch_command;
    opened->range = location->range;
    opened->first_page_hash = hash;
    if (status)
        close_bytes(opened);
    else
        *image = opened;
    return status;
}

enum clrpeek_origin cp_images_origin(const struct cp_images *images, const char *module,
                                     const char *path, const struct cp_image *image)
{
    return cp_user_code_judge(images->user_code, module, path, image ? image->assembly : NULL);
}

const char *cp_image_doubt(const struct cp_image *image)
{
    return image->source ? cp_source_doubt_assembly(image->source, image->range.start) : NULL;
}

void cp_image_note_symbols(const struct cp_image *image, const char *module,
                           enum clrpeek_origin origin, struct cp_notes *notes)
{
    const char *reason;
    enum cp_symbol_state state = cp_assembly_symbol_state(image->assembly, &reason);
    if (state == CP_SYMBOLS_REJECTED)
        cp_note_warning(notes, CP_LINES_MISSING, "no lines for %s: %s", module, reason);
    if (state != CP_SYMBOLS_ABSENT || !image->path || origin == CLRPEEK_ORIGIN_FRAMEWORK)
        return;
    bool can_fetch =
        image->fetch_command && cp_pe_symbols(cp_assembly_image(image->assembly)).is_portable;
    if (origin == CLRPEEK_ORIGIN_USER && can_fetch)
        cp_note_warning(notes, CP_LINES_MISSING,
                        "no lines for %s: its PDB was not found; see --symbols, or fetch it with "
                        "`%s URL`",
                        module, image->fetch_command);
    else if (origin == CLRPEEK_ORIGIN_USER)
        cp_note_warning(notes, CP_LINES_MISSING,
                        "no lines for %s: its PDB was not found; see --symbols", module);
    if (origin == CLRPEEK_ORIGIN_PACKAGE)
        cp_note_warning(notes, CP_PACKAGE_LINES_MISSING, "packages that ship no PDB have no lines");
}

void cp_image_find_line(const struct cp_image *image, struct clrpeek_frame *frame,
                        struct cp_notes *notes)
{
    cp_image_note_symbols(image, frame->module, frame->origin, notes);
    const char *reason;
    if (cp_assembly_symbol_state(image->assembly, &reason) != CP_SYMBOLS_LOADED)
        frame->line_problem = NULL;
    if (frame->line_problem) {
        cp_note_gap(notes, CP_LINES_MISSING, "some frames in %s have no line: %s", frame->module,
                    frame->line_problem);
        return;
    }
    struct cp_source_line found;
    if (frame->il_offset != CLRPEEK_NO_OFFSET &&
        cp_assembly_find_line(image->assembly, frame->token, frame->il_offset, &found)) {
        frame->file = found.file;
        frame->line = found.line;
        const char *doubt = cp_image_doubt(image);
        if (doubt)
            cp_frame_doubt_line(frame, doubt, notes);
    }
}

void cp_frame_doubt_line(struct clrpeek_frame *frame, const char *problem, struct cp_notes *notes)
{
    frame->line_problem = problem;
    cp_note_gap(notes, CP_UNCERTAIN, "some lines in %s are uncertain: %s", frame->module, problem);
}
