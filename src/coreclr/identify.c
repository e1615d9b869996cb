#include "coreclr/identify.h"

#include <stdio.h>

#include "base/file.h"

enum {
    DAC_TABLE_MAX = 8 * 1024,
    DESCRIPTOR_MAX = 1024 * 1024,
    DESCRIPTOR_POINTER_MAX = 4096,
    DATA_MAX = 16 * 1024 * 1024,
    SEARCH_WINDOW = 16 * 1024,
    STAMP_MAX = 48,
};

/* The export DotNetRuntimeContractDescriptor. */
struct descriptor_header {
    char magic[8];
    uint32_t flags, json_size;
    uint64_t json;
    uint32_t pointer_count, padding;
    uint64_t pointers;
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
    CP_CLEANUP(cp_close_variable) int fd = -1;
    CP_CLEANUP(cp_file_unmap) struct cp_span file = {0};
    bool verified;
    if (data && data->path && !cp_source_open_mapped(source, data, &fd, &verified, NULL) &&
        !cp_file_map(fd, &file, NULL))
        find_stamp(cp_span_from(file, data->file_offset), identity);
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

static struct cp_span copy_span(struct cp_reader *reader, struct cp_arena *arena, uint64_t address,
                                uint64_t size, uint64_t limit)
{
    if (size > limit)
        cp_reader_reject(reader, address);
    uint8_t *bytes = reader->status ? NULL : cp_arena_alloc(arena, size, 1);
    if (!bytes) {
        reader->status = reader->status ? reader->status : CLRPEEK_NO_MEMORY;
        return (struct cp_span){0};
    }
    cp_read_bytes(reader, address, bytes, size);
    return (struct cp_span){bytes, size};
}

/* The built-in table stands in for a descriptor that a small core leaves out. */
static cp_status read_descriptor(struct cp_runtime *runtime, struct cp_arena *arena,
                                 struct cp_clr_layout_input *input, struct clrpeek_error *error)
{
    struct cp_range symbol;
    if (!cp_elf_image_export(runtime->source, &runtime->identity.image,
                             "DotNetRuntimeContractDescriptor", &symbol))
        return CLRPEEK_OK;

    struct cp_reader reader = cp_reader_over(&runtime->source->memory);
    struct descriptor_header header;
    cp_read_bytes(&reader, symbol.start, &header, sizeof(header));
    if (memcmp(header.magic, "DNCCDAC", sizeof(header.magic)) != 0)
        cp_reader_reject(&reader, symbol.start);
    struct cp_span json = copy_span(&reader, arena, header.json, header.json_size, DESCRIPTOR_MAX);
    input->descriptor_pointers =
        copy_span(&reader, arena, header.pointers, (uint64_t)header.pointer_count * CP_POINTER_SIZE,
                  (uint64_t)DESCRIPTOR_POINTER_MAX * CP_POINTER_SIZE);
    if (reader.status == CLRPEEK_NOT_DUMPED || reader.status == CLRPEEK_TRUNCATED)
        return CLRPEEK_OK;
    input->descriptor = json;
    return cp_reader_check(&reader, "the runtime's contract descriptor", error);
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

cp_status cp_clr_load_layout(struct cp_clr *clr, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = &clr->runtime;
    struct cp_clr_layout_input input = {.major_version = runtime->identity.major_version};
    if (input.major_version == 0)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "unknown runtime version: %s has no version stamp",
                       runtime->identity.image.path);

    /* Versions too old to export the table are refused by number below. */
    struct cp_range table = {0};
    cp_elf_image_export(runtime->source, &runtime->identity.image, DAC_TABLE, &table);

    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_reader reader = cp_reader_over(&runtime->source->memory);
    input.dac_table =
        copy_span(&reader, &arena, table.start, table.end - table.start, DAC_TABLE_MAX);
    cp_status status = cp_reader_check(&reader, "the runtime's globals", error);
    if (!status)
        status = read_descriptor(runtime, &arena, &input, error);
    if (!status)
        status = cp_clr_layout_build(&input, &clr->layout, error);
    return status ? status : check_layout(clr, error);
}
