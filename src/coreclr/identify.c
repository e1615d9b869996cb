#include "coreclr/identify.h"

#include <stdio.h>

#include "base/holes.h"

enum {
    DAC_TABLE_MAX = 8 * 1024,
    DATA_MAX = 16 * 1024 * 1024,
    SEARCH_WINDOW = 16 * 1024,
    STAMP_MAX = 48,
};

static const char DAC_TABLE[] = "g_dacTable";
static const char STAMP[] = "@(#)Version ";

/* The stamp is a file version such as 8.0.3426.52217. Its third part is the patch number followed
 * by the year of the build. */
static bool parse_stamp(const char *text, struct cp_runtime_identity *identity)
{
    enum {
        MAJOR,
        MINOR,
        BUILD,
        PART_COUNT,
        YEARS = 100,
        PART_MAX = 65535
    };
    unsigned long parts[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++) {
        char *end;
        parts[i] = strtoul(text, &end, 10);
        if (end == text || *end != '.' || parts[i] > PART_MAX)
            return false;
        text = end + 1;
    }
    identity->major_version = (unsigned)parts[MAJOR];
    snprintf(identity->version, sizeof(identity->version), "%lu.%lu.%lu", parts[MAJOR],
             parts[MINOR], parts[BUILD] / YEARS);
    return true;
}

static bool find_stamp(struct cp_span bytes, struct cp_runtime_identity *identity)
{
    const uint8_t *stamp = bytes.size ? memmem(bytes.data, bytes.size, STAMP, strlen(STAMP)) : NULL;
    if (!stamp)
        return false;
    const uint8_t *rest = stamp + strlen(STAMP);
    char text[STAMP_MAX + 1] = {0};
    memcpy(text, rest, cp_min((size_t)(bytes.data + bytes.size - rest), STAMP_MAX));
    return parse_stamp(text, identity);
}

static bool find_stamp_in_memory(struct cp_source *source, struct cp_runtime_identity *identity)
{
    struct cp_range data = identity->image.data;
    uint64_t size = cp_min(data.end - data.start, DATA_MAX);
    uint8_t window[SEARCH_WINDOW + STAMP_MAX];
    /* From the end, where the stamp is near, so that few of the target's pages are touched. */
    for (uint64_t offset = cp_align_up(size, SEARCH_WINDOW); offset > 0;) {
        offset -= SEARCH_WINDOW;
        struct cp_reader reader = cp_reader_over(&source->memory);
        if (find_stamp(cp_read_some(&reader, data.start + offset, window, sizeof(window)),
                       identity))
            return true;
    }
    return false;
}

/* createdump leaves out the page with the stamp, since nothing ever changes it. */
static void find_stamp_in_file(struct cp_source *source, struct cp_runtime_identity *identity)
{
    const struct cp_region *data = cp_source_find_region(source, identity->image.data.start);
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    bool verified;
    if (!data || cp_source_copy_mapped(source, data, &file, &verified, NULL))
        return;
    struct cp_span rest =
        cp_span_from(file->bytes, cp_region_offset_of(data, identity->image.data.start));
    uint64_t size = cp_min(cp_range_size(identity->image.data), DATA_MAX);
    for (uint64_t offset = cp_align_up(size, SEARCH_WINDOW); offset > 0;) {
        offset -= SEARCH_WINDOW;
        if (find_stamp(
                cp_file_load_start(file, cp_span_from(rest, offset), SEARCH_WINDOW + STAMP_MAX),
                identity))
            return;
    }
}

bool cp_clr_probe(struct cp_source *source, struct cp_runtime_identity *identity)
{
    struct cp_range symbol;
    if (!cp_elf_image_export(source, &identity->image, DAC_TABLE, &symbol) &&
        !cp_elf_image_export(source, &identity->image, "coreclr_initialize", &symbol))
        return false;
    if (!find_stamp_in_memory(source, identity))
        find_stamp_in_file(source, identity);
    return true;
}

/* The built-in table stands in for a descriptor that a small core leaves out. */
cp_status cp_clr_read_descriptor(struct cp_source *source, const struct cp_elf_image *image,
                                 struct cp_descriptor *descriptor, struct clrpeek_error *error)
{
    struct cp_range symbol;
    if (!cp_elf_image_export(source, image, "DotNetRuntimeContractDescriptor", &symbol))
        return CLRPEEK_OK;
    CP_IGNORE_HOLES();
    return cp_descriptor_read(descriptor, &source->memory, symbol.start, error);
}

/* A table for another build would not lead to `string` deriving from `object`. */
static cp_status check_layout(struct cp_clr *clr, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader_over(clr, &clr->runtime.source->memory);
    if (!clr_has(clr, CLR_ThreadStore) || clr_global(&reader, CLR_ThreadStore) == 0 ||
        clr_global(&reader, CLR_StringMethodTable) == 0) {
        cp_status status = layout_check(&reader, "the runtime's globals", error);
        return status ? status
                      : cp_fail(error, CLRPEEK_CHANGED, "the runtime has not finished starting");
    }

    CP_IGNORE_HOLES();
    uint64_t string = clr_global(&reader, CLR_StringMethodTable);
    uint64_t object = clr_global(&reader, CLR_ObjectMethodTable);
    uint16_t character_size = (uint16_t)layout_read(&reader, string, CLR_MethodTable_MTFlags);
    bool agrees = layout_read(&reader, string, CLR_MethodTable_ParentMethodTable) == object &&
                  character_size == sizeof(uint16_t);
    /* What a core lacks proves nothing either way. */
    cp_status status = reader.bytes.status;
    if (agrees || status == CLRPEEK_NOT_DUMPED || status == CLRPEEK_TRUNCATED)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "this build of .NET %s does not have the layout that clrpeek knows; "
                   "a newer clrpeek may read it",
                   clr->runtime.identity.version);
}

static cp_status fail_without_version(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    struct cp_source *source = runtime->source;
    const struct cp_elf_image *image = &runtime->identity.image;
    const struct cp_region *region = cp_source_find_region(source, image->range.start);
    cp_status status =
        region && !source->live ? cp_source_require_runtime(source, region, error) : CLRPEEK_OK;
    return status ? status
                  : cp_fail(error, CLRPEEK_UNSUPPORTED,
                            "unknown runtime version: %s has no version stamp", image->path);
}

cp_status cp_clr_load_layout(struct cp_clr *clr, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = &clr->runtime;
    const struct cp_runtime_identity *identity = &runtime->identity;
    if (identity->major_version == 0)
        return fail_without_version(runtime, error);
    const struct cp_layout_version *version;
    cp_status status = cp_clr_layout_find_version(identity->major_version, &version, error);
    if (status)
        return status;

    struct cp_range table = {0};
    cp_elf_image_export(runtime->source, &identity->image, DAC_TABLE, &table);
    uint8_t slots[DAC_TABLE_MAX];
    struct cp_span dac_table = {slots, cp_range_size(table)};
    struct cp_reader reader = cp_reader_over(&runtime->source->memory);
    if (dac_table.size > sizeof(slots))
        cp_reader_reject(&reader, table.start);
    else
        cp_read_bytes(&reader, table.start, slots, dac_table.size);

    CP_CLEANUP(cp_descriptor_deinit) struct cp_descriptor descriptor = {0};
    status = cp_reader_check(&reader, "the runtime's globals", error);
    if (!status)
        status = cp_clr_read_descriptor(runtime->source, &identity->image, &descriptor, error);
    if (!status)
        status = cp_clr_layout_build(version, runtime->source->cpu->name, dac_table, &descriptor,
                                     &clr->layout, error);
    /* Every managed answer names types or methods. */
    if (!status)
        status = clr_require(clr, CLR_CONTRACT_RuntimeTypeSystem, "types and methods", error);
    return status ? status : check_layout(clr, error);
}
