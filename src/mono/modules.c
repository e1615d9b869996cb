#include "mono/modules.h"

#include <ctype.h>

#include "base/file.h"
#include "format/guid.h"
#include "runtime/modules.h"

enum {
    TEXT_MAX = 1024,
    TEXT_USUAL = 128
};

const char *cp_mono_text_read(struct cp_mono *mono, struct cp_layout_reader *reader,
                              uint64_t address)
{
    if (!address)
        return NULL;
    char text[TEXT_MAX];
    cp_read_string(&reader->bytes, address, text, TEXT_USUAL);
    if (strlen(text) == TEXT_USUAL - 1)
        cp_read_string(&reader->bytes, address, text, sizeof(text));
    if (!layout_ok(reader))
        return NULL;
    return cp_arena_strdup(mono->runtime.arena, text);
}

static void add_domain(struct cp_mono *mono, uint64_t address)
{
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_mono_domain domain = {.address = address,
                                    .id = (uint32_t)layout_read(&reader, address, MONO_Domain_Id)};
    if (!mono_check(mono, &reader, CP_METHODS_MISSING, "a domain"))
        return;
    domain.name =
        cp_mono_text_read(mono, &reader, layout_read(&reader, address, MONO_Domain_FriendlyName));
    if (!cp_vector_push(&mono->learnt.domains, domain))
        cp_allocation_failed();
}

void cp_mono_domains_load(struct cp_mono *mono)
{
    /* A profiler tries again if it could read none. */
    if (mono->learnt.domains.count &&
        cp_cache_is_done(&mono->runtime, &mono->learnt.listing_domains))
        return;
    CP_CACHE_ONCE(&mono->runtime, &mono->learnt.listing_domains);
    add_domain(mono, mono->root_domain);
    if (!mono->domain_list || !mono->domain_list_size) {
        cp_note_gap(mono->runtime.notes, CP_METHODS_MISSING,
                    "Mono's list of domains was not found");
        return;
    }
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t list = layout_pointer(&reader, mono->domain_list);
    uint16_t size = cp_read_u16(&reader.bytes, mono->domain_list_size);
    for (uint32_t id = 1; id < size && layout_ok(&reader); id++) {
        uint64_t address = layout_pointer_at(&reader, list, id);
        if (address && layout_read(&reader, address, MONO_Domain_Id) != id)
            layout_reject(&reader, address);
        if (address && layout_ok(&reader))
            add_domain(mono, address);
    }
    mono_check(mono, &reader, CP_METHODS_MISSING, "the list of domains");
}

cp_status cp_mono_images_visit(struct cp_mono *mono, uint64_t domain, cp_mono_image_visitor *visit,
                               void *context)
{
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_list_guard guard = {0};
    cp_status status = CLRPEEK_OK;
    for (uint64_t node = layout_read(&reader, domain, MONO_Domain_Assemblies);
         !status && layout_list_continues(&reader, &guard, node, CP_MODULE_MAX);
         node = layout_read(&reader, node, MONO_SList_Next)) {
        uint64_t assembly = layout_read(&reader, node, MONO_SList_Data);
        uint64_t image = layout_read(&reader, assembly, MONO_Assembly_Image);
        if (image)
            status = visit(context, image);
    }
    mono_check(mono, &reader, CP_METHODS_MISSING, "the assemblies of a domain");
    return status;
}

/* What a symbol server knows the file by; see do_load_header() in mono/metadata/image.c. */
static void read_stamp(struct cp_mono *mono, uint64_t image, struct cp_assembly_record *record)
{
    CP_IGNORE_HOLES();
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t info = layout_read(&reader, image, MONO_Image_Info);
    uint64_t stamp = layout_read(&reader, info, MONO_ImageInfo_Stamp);
    uint64_t image_size = layout_read(&reader, info, MONO_ImageInfo_ImageSize);
    if (layout_ok(&reader)) {
        record->stamp = (uint32_t)stamp;
        record->header_image_size = (uint32_t)image_size;
    }
}

/* A core may hold nothing of a mapped file, but Mono keeps copies of its MVID and its headers. */
static void expect_build(struct cp_mono *mono, uint64_t image, uint64_t start, uint64_t size)
{
    struct cp_layout_reader reader = mono_reader(mono);
    const char *text =
        cp_mono_text_read(mono, &reader, layout_read(&reader, image, MONO_Image_Mvid));
    struct cp_assembly_record record = {.address = start, .file_size = size};
    size_t count = 0;
    for (; text && *text && count < CP_GUID_DIGITS; text++) {
        if (isxdigit((uint8_t)*text))
            record.mvid.digits[count++] = (char)tolower((uint8_t)*text);
    }
    if (count < CP_GUID_DIGITS)
        record.mvid = (struct cp_guid_text){0};
    read_stamp(mono, image, &record);
    if (mono->runtime.source->lacks_file_list) {
        reader = mono_reader(mono);
        record.path =
            cp_mono_text_read(mono, &reader, layout_read(&reader, image, MONO_Image_Name));
        record.is_path_lost = !layout_ok(&reader);
    }
    cp_source_expect_assembly(mono->runtime.source, &record);
}

static cp_status open_module(struct cp_mono *mono, struct cp_mono_module *module,
                             struct clrpeek_error *error)
{
    struct cp_layout_reader reader = mono_reader(mono);
    module->is_dynamic = layout_read(&reader, module->address, MONO_Image_IsDynamic);
    uint64_t start = layout_read(&reader, module->address, MONO_Image_RawData);
    uint64_t size = layout_read(&reader, module->address, MONO_Image_RawDataSize);
    cp_status status = layout_check(&reader, "its record", error);
    if (status || module->is_dynamic)
        return status;

    if (!mono->runtime.source->live)
        expect_build(mono, module->address, start, size);
    struct cp_image_location location = {{start, start + size}, CP_IMAGE_FILE, {0}};
    const struct cp_image *image;
    status = cp_images_open(mono->runtime.images, &location, &image, error);
    module->path = cp_images_path_at(mono->runtime.images, start);
    if (status)
        return status;
    module->image = image;
    module->metadata = cp_assembly_metadata(image->assembly);
    return CLRPEEK_OK;
}

static const char *name_module(struct cp_mono *mono, const struct cp_mono_module *module)
{
    if (module->path && !(module->image && module->image->is_bundled))
        return cp_path_file_name(module->path);
    if (module->image)
        return cp_assembly_module_name(module->image->assembly);
    struct cp_layout_reader reader = mono_reader(mono);
    return cp_mono_text_read(mono, &reader,
                             layout_read(&reader, module->address, MONO_Image_AssemblyName));
}

const struct cp_mono_module *cp_mono_module_get(struct cp_mono *mono, uint64_t image)
{
    static const struct cp_mono_module unknown = {.name = "an unknown module"};
    const struct cp_mono_module *known = cp_cache_get(&mono->runtime, &mono->learnt.modules, image);
    if (known)
        return known;

    CP_CACHE_SCOPE(scope, &mono->runtime);
    struct cp_mono_module module = {.address = image};
    struct clrpeek_error error;
    cp_status status = open_module(mono, &module, &error);
    module.name = name_module(mono, &module);
    if (!module.name)
        module.name = unknown.name;
    module.origin = cp_images_origin(mono->runtime.images, module.name, module.path, module.image);
    if (status)
        cp_note_gap(mono->runtime.notes, CP_NAMES_MISSING, "no metadata for %s: %s", module.name,
                    error.message);
    known = cp_cache_put(&scope, &mono->learnt.modules, image, &module, sizeof(module));
    return known ? known : &unknown;
}
