/* Recognises a Native AOT program. Its methods are native code, so the native-only back end walks
 * its stacks whole. */
#include "base/file.h"
#include "nativeaot/nativeaot.h"
#include "runtime/native_only.h"
#include "unwind/elf_file.h"

static const char LIMIT[] = "this is a Native AOT program: clrpeek can show its stacks, as native "
                            "frames, and dump it, but cannot read its heap, locks or methods";

static bool is_first_file(const struct cp_source *source, const struct cp_elf_image *image)
{
    CP_FOR_EACH(region, &source->regions) {
        if (region->path && region->path[0] == '/')
            return region->range.start == image->range.start;
    }
    return false;
}

static bool has_managed_section(struct cp_source *source, const struct cp_elf_image *image)
{
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    bool verified;
    const struct cp_region *region = cp_source_find_region(source, image->range.start);
    if (elf_version(EV_CURRENT) == EV_NONE || !region ||
        cp_source_copy_mapped(source, region, &copy, &verified, NULL))
        return false;
    struct cp_elf_file *file = cp_elf_file_open(copy);
    bool found = cp_elf_file_has_section(file, "__managedcode");
    cp_elf_file_close(file);
    return found;
}

/* A program that was published without debugger support exports nothing. To open every library of
 * every process would slow `ps`, so only the program's own file is looked into. From .NET 11 the
 * export is one that CoreCLR has too, so it only tells where else to look. */
static bool probe(struct cp_source *source, struct cp_runtime_identity *identity)
{
    struct cp_range symbol;
    const struct cp_elf_image *image = &identity->image;
    if (cp_elf_image_export(source, image, "DotNetRuntimeDebugHeader", &symbol))
        return true;
    return (is_first_file(source, image) ||
            cp_elf_image_export(source, image, "DotNetRuntimeContractDescriptor", &symbol)) &&
           has_managed_section(source, image);
}

static cp_status open_runtime(const struct cp_runtime *common, struct cp_runtime **runtime,
                              struct clrpeek_error *error)
{
    /* The unwind information of the runtime's C++ goes when the program is stripped. */
    cp_native_read_all_code(common->native);
    return cp_native_only_open(common, runtime, error);
}

const struct cp_backend cp_nativeaot_backend = {
    .name = "nativeaot",
    .limit = LIMIT,
    .probe = probe,
    .open = open_runtime,
};
