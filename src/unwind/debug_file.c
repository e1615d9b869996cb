#include "unwind/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#include "base/allocation.h"
#include "base/file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

enum {
    SSQP_ID_SIZE = 20 /* shorter ids are padded with zeros */
};

enum root {
    OUR_ROOT,
    TARGET_ROOT
};

struct search {
    struct cp_source *source;
    const struct cp_elf_image *image;
    const char *link;
    GElf_Word checksum;
    struct cp_elf_file *found;
};

static bool matches(const struct search *search, const struct cp_elf_file *file)
{
    CP_WATCH_FOR_ENOMEM();
    if (!cp_elf_file_has_section(file, ".symtab") && !cp_elf_file_has_section(file, ".debug_line"))
        return false;
    size_t size = search->image->build_id_size;
    if (size) {
        const void *id;
        return dwelf_elf_gnu_build_id(file->elf, &id) == (ssize_t)size &&
               memcmp(id, search->image->build_id, size) == 0;
    }
    struct cp_span bytes = file->copy->bytes;
    return search->link && cp_file_load(file->copy, bytes).data &&
           crc32_z(0, bytes.data, bytes.size) == search->checksum;
}

CP_PRINTF(3, 4) static void try_path(struct search *search, enum root root, const char *format, ...)
{
    if (search->found)
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    CP_AUTO_CLOSE int fd = -1;
    if (length < 0 || length >= PATH_MAX ||
        (root == TARGET_ROOT ? cp_source_open_path(search->source, path, &fd, NULL)
                             : cp_file_open(AT_FDCWD, path, &fd, NULL)))
        return;
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    if (cp_file_copy_open(fd, path, &search->source->watch, &copy, NULL))
        return;
    struct cp_elf_file *file = cp_elf_file_open(copy);
    if (matches(search, file))
        search->found = file;
    else
        cp_elf_file_close(file);
}

static void try_build_id(struct search *search, enum root root, const char *folder)
{
    size_t size = search->image->build_id_size;
    if (!size)
        return;
    struct cp_build_id_text id = cp_build_id_text(search->image->build_id, size);
    try_path(search, root, "%s/.build-id/%.2s/%s.debug", folder, id.hex, id.hex + 2);
    if (root == TARGET_ROOT)
        return;
    /* The caches of dotnet-symbol and of debuginfod's clients. */
    try_path(search, root, "%s/_.debug/elf-buildid-sym-%s%.*d/_.debug", folder, id.hex,
             2 * (int)(SSQP_ID_SIZE - cp_min(size, SSQP_ID_SIZE)), 0);
    try_path(search, root, "%s/%s/debuginfo", folder, id.hex);
}

static void try_symbol_folder(struct search *search, const char *folder)
{
    const char *name = cp_path_file_name(search->image->path);
    try_build_id(search, OUR_ROOT, folder);
    if (search->link)
        try_path(search, OUR_ROOT, "%s/%s", folder, search->link);
    try_path(search, OUR_ROOT, "%s/%s.dbg", folder, name);
    try_path(search, OUR_ROOT, "%s/%s.debug", folder, name);
    try_path(search, OUR_ROOT, "%s/%s", folder, name);
}

struct cp_elf_file *cp_debug_file_find(struct cp_source *source,
                                       const struct cp_native_options *options,
                                       const struct cp_elf_image *image,
                                       const struct cp_elf_file *own)
{
    struct search search = {.source = source, .image = image};
    const char *link = own ? dwelf_elf_gnu_debuglink(own->elf, &search.checksum) : NULL;
    search.link = link ? cp_path_file_name(link) : NULL;
    int folder_length = (int)(cp_path_file_name(image->path) - image->path);

    for (size_t i = 0; i < options->symbol_folder_count; i++)
        try_symbol_folder(&search, options->symbol_folders[i]);
    if (search.link) {
        try_path(&search, TARGET_ROOT, "%.*s%s", folder_length, image->path, search.link);
        try_path(&search, TARGET_ROOT, "%.*s.debug/%s", folder_length, image->path, search.link);
    }
    if (options->system_debug_files) {
        try_build_id(&search, TARGET_ROOT, SYSTEM_FOLDER);
        if (search.link)
            try_path(&search, TARGET_ROOT, SYSTEM_FOLDER "%.*s%s", folder_length, image->path,
                     search.link);
    }
    return search.found;
}
