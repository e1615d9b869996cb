#include "unwind/elf_file.h"

#include <gelf.h>

#include "base/shortage.h"

Elf *cp_elf_file_open(int fd)
{
    CP_WATCH_FOR_SHORTAGE();
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    /* Without its descriptor, libdw cannot look for other files beside this one. */
    if (header && header->e_ident[EI_DATA] == ELFDATA2LSB && elf_cntl(elf, ELF_C_FDREAD) == 0)
        return elf;
    elf_end(elf);
    return NULL;
}

bool cp_elf_file_has_section(Elf *elf, const char *name)
{
    CP_WATCH_FOR_SHORTAGE();
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0)
            return true;
    }
    return false;
}

static struct cp_span contents(Elf_Scn *section)
{
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? (struct cp_span){data->d_buf, data->d_size} : (struct cp_span){0};
}

bool cp_elf_file_symbols(Elf *elf, uint32_t type, struct cp_symbol_table *table)
{
    CP_WATCH_FOR_SHORTAGE();
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == type) {
            table->symbols = contents(section);
            table->strings = contents(elf_getscn(elf, header.sh_link));
            return table->symbols.data && table->strings.data;
        }
    }
    return false;
}

Elf64_Ehdr cp_elf_file_header(uint16_t machine)
{
    return (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_shentsize = sizeof(Elf64_Shdr),
    };
}
