#include "coreclr/modules.h"

#include <limits.h>

#include "base/file.h"
#include "base/text.h"

enum {
    NAME_SIZE = 256
};

static const struct cp_clr_module UNKNOWN_MODULE = {.name = "<unknown module>"};

static struct cp_range sized_range(uint64_t start, uint64_t size)
{
    return (struct cp_range){start, start + size};
}

/* Reflection.Emit's modules have no image, only a copy of their metadata. */
static void locate_emitted(struct cp_layout_reader *reader, uint64_t module,
                           struct cp_image_location *location)
{
    uint64_t copy = layout_read(reader, module, CLR_Module_DynamicMetadata);
    location->form = CP_IMAGE_METADATA;
    uint64_t data = layout_has(reader->layout, CLR_DynamicMetadata_Data)
                        ? layout_address(reader, copy, CLR_DynamicMetadata_Data)
                        : layout_read(reader, copy, CLR_DynamicMetadata_DataPointer);
    location->range = sized_range(data, layout_read(reader, copy, CLR_DynamicMetadata_Size));
}

/* Gives the runtime's own reader of the metadata, or 0 if that is not of the read-only kind. */
static uint64_t locate(struct cp_layout_reader *reader, uint64_t module,
                       struct cp_image_location *location)
{
    layout_require(reader, CLR_CONTRACT_Loader);
    layout_require(reader, CLR_CONTRACT_EcmaMetadata);
    uint64_t assembly = layout_read(reader, module, CLR_Module_PEAssembly);
    uint64_t image = layout_read(reader, assembly, CLR_PEAssembly_PEImage);
    if (!image) {
        locate_emitted(reader, module, location);
        return 0;
    }
    uint64_t layout = layout_read(reader, image, CLR_PEImage_LoadedImageLayout);
    bool mapped = layout_read(reader, layout, CLR_PEImageLayout_Flags) &
                  layout_value(reader, CLR_PEImageLayoutIsMapped);
    location->form = mapped ? CP_IMAGE_LOADED : CP_IMAGE_FILE;
    location->range = sized_range(layout_read(reader, layout, CLR_PEImageLayout_Base),
                                  layout_read(reader, layout, CLR_PEImageLayout_Size));

    /* A small core often lacks it. The image has the same, and its readers say if that is lost. */
    CP_IGNORE_HOLES();
    struct cp_layout_reader optional = *reader;
    uint64_t importer = layout_read(&optional, assembly, CLR_PEAssembly_MDImport);
    struct cp_range metadata =
        sized_range(layout_read(&optional, importer, CLR_MDInternalRO_Metadata),
                    layout_read(&optional, importer, CLR_MDInternalRO_MetadataSize));
    if (!layout_ok(&optional) || !cp_range_contains(location->range, metadata.start) ||
        metadata.end > location->range.end)
        return 0;
    location->metadata = metadata;
    return importer;
}

/* An SString (inc/sstring.h) is in UTF-8 or UTF-16, whichever was last asked of it. */
static void read_path(struct cp_layout_reader *reader, uint64_t string, struct cp_text *path)
{
    uint8_t bytes[PATH_MAX * sizeof(uint16_t)];
    uint64_t size = layout_read(reader, string, CLR_SString_Size);
    bool is_narrow = layout_read(reader, string, CLR_SString_Flags) &
                     layout_value(reader, CLR_SStringHasSingleBytes);
    size_t nul_size = is_narrow ? sizeof(char) : sizeof(uint16_t);
    if (size > sizeof(bytes))
        layout_reject(reader, string);
    if (!layout_ok(reader) || size <= nul_size)
        return;
    size -= nul_size;
    cp_read_bytes(&reader->bytes, layout_read(reader, string, CLR_SString_Buffer), bytes, size);
    if (is_narrow)
        cp_text_append_bytes(path, (const char *)bytes, size);
    else
        cp_text_append_utf16(path, (struct cp_span){bytes, size});
}

static void find_file(struct cp_clr *clr, uint64_t module, struct cp_assembly_record *record,
                      struct cp_text *path)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t assembly = layout_read(&reader, module, CLR_Module_PEAssembly);
    uint64_t image = layout_read(&reader, assembly, CLR_PEAssembly_PEImage);
    bool may_be_bundled = !clr_has(clr, CLR_PEImage_ProbeResultType) ||
                          layout_read(&reader, image, CLR_PEImage_ProbeResultType) ==
                              layout_value(&reader, CLR_ProbeResultIsBundle);
    /* What a single-file program compressed is unpacked in memory. */
    if (may_be_bundled && layout_read(&reader, image, CLR_PEImage_BundleUncompressedSize))
        return;
    if (may_be_bundled)
        record->bundle_offset = layout_read(&reader, image, CLR_PEImage_BundleOffset);
    read_path(&reader, layout_address(&reader, image, CLR_PEImage_Path), path);
    record->is_path_lost = !layout_ok(&reader) || path->failed;
    record->path = record->is_path_lost ? NULL : path->data;
}

void cp_clr_module_expect(struct cp_clr *clr, uint64_t address)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_image_location location = {0};
    uint64_t importer = locate(&reader, address, &location);
    if (!layout_ok(&reader) || location.form == CP_IMAGE_METADATA)
        return;
    struct cp_assembly_record record = {.address = location.range.start,
                                        .metadata = location.metadata};
    if (location.form == CP_IMAGE_LOADED)
        record.image_size = cp_range_size(location.range);
    else
        record.file_size = cp_range_size(location.range);
    if (importer) {
        CP_IGNORE_HOLES();
        cp_read_bytes(&reader.bytes, layout_address(&reader, importer, CLR_MDInternalRO_RowCounts),
                      record.row_counts, sizeof(record.row_counts));
        record.has_row_counts = layout_ok(&reader);
    }
    CP_AUTO_TEXT struct cp_text path = {0};
    if (clr->runtime.source->lacks_file_list)
        find_file(clr, address, &record, &path);
    cp_source_expect_assembly(clr->runtime.source, &record);
}

static cp_status open_metadata(struct cp_clr *clr, struct cp_clr_module *module,
                               struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_image_location location = {0};
    locate(&reader, module->address, &location);
    cp_status status = layout_check(&reader, "its record", error);
    if (status)
        return status;

    module->is_emitted = location.form == CP_IMAGE_METADATA;
    if (!clr->runtime.source->live)
        cp_clr_module_expect(clr, module->address);
    /* A single-file program, which is the runtime's file, unpacks what it compressed in memory. */
    clr->runtime.images->neighbour = clr->runtime.identity.image.path;
    const struct cp_image *image;
    status = cp_images_open(clr->runtime.images, &location, &image, error);
    if (location.form != CP_IMAGE_METADATA)
        module->path = cp_images_path_at(clr->runtime.images, location.range.start);
    if (status)
        return status;
    module->image = image;
    module->metadata = cp_assembly_metadata(image->assembly);
    return CLRPEEK_OK;
}

const char *cp_clr_module_simple_name(struct cp_clr *clr, uint64_t module)
{
    struct cp_layout_reader reader = clr_reader(clr);
    char name[NAME_SIZE];
    cp_read_string(&reader.bytes, layout_read(&reader, module, CLR_Module_SimpleName), name,
                   sizeof(name));
    return name[0] ? cp_arena_strdup(clr->runtime.arena, name) : NULL;
}

static const char *choose_name(struct cp_clr *clr, const struct cp_clr_module *module)
{
    /* The path of an assembly inside a single-file program is the program's. */
    if (module->image && (module->path == NULL || module->image->is_bundled))
        return cp_assembly_module_name(module->image->assembly);
    if (module->path)
        return cp_path_file_name(module->path);
    return cp_clr_module_simple_name(clr, module->address) ?: UNKNOWN_MODULE.name;
}

const struct cp_clr_module *cp_clr_module_get(struct cp_clr *clr, uint64_t address)
{
    const struct cp_clr_module *known = cp_cache_get(&clr->runtime, &clr->modules, address);
    if (known)
        return known;

    CP_CACHE_SCOPE(scope, &clr->runtime);
    struct cp_clr_module module = {.address = address};
    struct clrpeek_error error;
    cp_status status = open_metadata(clr, &module, &error);
    module.name = choose_name(clr, &module);
    module.origin = cp_images_origin(clr->runtime.images, module.name, module.path, module.image);
    if (status)
        cp_note_gap(clr->runtime.notes, CP_NAMES_MISSING, "no names for %s: %s", module.name,
                    error.message);

    known = cp_cache_put(&scope, &clr->modules, address, &module, sizeof(module));
    return known ? known : &UNKNOWN_MODULE;
}
