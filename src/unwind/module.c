#include "unwind/module.h"

#include "base/allocation.h"
#include "unwind/debug_file.h"
#include "unwind/loaded_tables.h"

static void open_file(struct cp_native_module *module, struct cp_source *source,
                      struct cp_arena *arena)
{
    const struct cp_elf_image *image = &module->image;
    const struct cp_region *region = cp_source_find_region(source, image->range.start);
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    bool verified = false;
    struct clrpeek_error error;
    module->problem_code = CP_FILE_UNUSABLE;
    if (cp_source_copy_mapped(source, region, &copy, &verified, &error)) {
        module->problem =
            cp_arena_printf(arena, "%s; its frames may lack names or callers", error.message);
        return;
    }
    module->file = cp_elf_file_open(copy);
    if (!module->file) {
        module->problem = cp_arena_printf(arena, "%s is not a readable ELF file", image->path);
    } else if (!verified) {
        module->problem_code = CP_FILE_UNVERIFIED;
        module->problem = cp_arena_printf(
            arena, "%s was used, though the core cannot confirm that it is the same file",
            image->path);
    }
}

static Dwarf_CFI *frame_tables_of(Elf *elf)
{
    CP_WATCH_FOR_ENOMEM();
    return elf ? dwarf_getcfi_elf(elf) : NULL;
}

void cp_native_module_init(struct cp_native_module *module, struct cp_source *source,
                           const struct cp_native_options *options,
                           const struct cp_elf_image *image, struct cp_arena *arena)
{
    module->image = *image;
    struct cp_range loader_stage;
    module->is_musl = cp_elf_image_export(source, image, "__dls3", &loader_stage);
    bool has_path = image->path && image->path[0] == '/';
    if (has_path)
        open_file(module, source, arena);

    if (module->file && cp_frame_parts_init(&module->frame_parts, module->file))
        module->eh_frame = frame_tables_of(module->file->elf);
    if (!module->eh_frame) {
        module->loaded_tables = cp_loaded_unwind_tables(source, image, arena);
        module->eh_frame = frame_tables_of(module->loaded_tables);
    }

    bool has_lines = cp_elf_file_has_section(module->file, ".debug_line");
    if (has_path && !has_lines)
        module->debug_file = cp_debug_file_find(source, options, image, module->file);
    if (module->debug_file)
        module->debug_info.file = module->debug_file;
    else if (has_lines || cp_elf_file_has_section(module->file, ".debug_frame"))
        module->debug_info.file = module->file;

    if (!cp_elf_file_symbols(module->file, SHT_SYMTAB, &module->symbols) &&
        !cp_elf_file_symbols(module->debug_file, SHT_SYMTAB, &module->symbols) &&
        !cp_elf_file_symbols(module->file, SHT_DYNSYM, &module->symbols))
        cp_loaded_symbols(source, image, arena, &module->symbols);
}

void cp_native_module_deinit(struct cp_native_module *module)
{
    cp_debug_info_deinit(&module->debug_info);
    cp_symbol_table_deinit(&module->symbols);
    dwarf_cfi_end(module->eh_frame);
    elf_end(module->loaded_tables);
    cp_elf_file_close(module->debug_file);
    cp_elf_file_close(module->file);
}
