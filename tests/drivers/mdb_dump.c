/* mdb_dump ASSEMBLY FOLDER: the line and the named locals at each IL offset of each method, from
 * the symbols that are found in the folder. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "format/metadata.h"
#include "symbols/assembly.h"

enum {
    SLOTS = 16
};

static void print_offset(struct cp_assembly *assembly, uint32_t method, uint32_t offset)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    struct cp_source_line found;
    if (cp_assembly_find_line(assembly, method, offset, &found))
        cp_text_printf(&text, " %s:%u", found.file, found.line);
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        const char *name = cp_assembly_local_name(assembly, method, offset, slot);
        if (name)
            cp_text_printf(&text, " %u=%s", slot, name);
    }
    if (text.length)
        printf("%x+%x%s\n", method, offset, text.data);
}

int main(int count, const char **words)
{
    struct cp_symbol_search search = {.folders = words + 2, .folder_count = 1};
    CP_AUTO_CLOSE int fd = -1;
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    struct cp_assembly *assembly;
    if (count != 3 || cp_file_open(AT_FDCWD, words[1], &fd, NULL) ||
        cp_file_copy_open(fd, words[1], NULL, &file, NULL) ||
        cp_assembly_open_file(file, 0, NULL, &search, &assembly, NULL))
        return 1;
    uint32_t rows = cp_metadata_row_count(cp_assembly_metadata(assembly), CP_TABLE_METHOD);
    for (uint32_t row = 1; row <= rows; row++) {
        uint32_t method = cp_token(CP_TABLE_METHOD, row);
        for (uint32_t offset = 0; offset < cp_assembly_il(assembly, method).size; offset++)
            print_offset(assembly, method, offset);
    }
    cp_assembly_close(assembly);
    return 0;
}
