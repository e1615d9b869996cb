/* The few parts of glibc that Debian's libstdc++ and libgcc_s need and musl lacks. With these, the
 * two serve a .NET runtime that was built for musl. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

/* The names are not ours to choose. NOLINTBEGIN */
char __libc_single_threaded;
unsigned __cpu_model[4];

void __cpu_indicator_init(void)
{
}

uint32_t arc4random(void)
{
    abort();
}

void __strftime_l(void)
{
    abort();
}

/* No thread of the test programs ends. */
int __cxa_thread_atexit_impl(void)
{
    return 0;
}

static int search_image(struct dl_phdr_info *image, size_t size, void *context)
{
    (void)size;
    struct dl_find_object *found = context;
    uintptr_t address = (uintptr_t)found->dlfo_map_start - image->dlpi_addr;
    int holds = 0;
    found->dlfo_eh_frame = NULL;
    for (const Elf64_Phdr *part = image->dlpi_phdr; part < image->dlpi_phdr + image->dlpi_phnum;
         part++) {
        holds |= part->p_type == PT_LOAD && address - part->p_vaddr < part->p_memsz;
        if (part->p_type == PT_GNU_EH_FRAME)
            found->dlfo_eh_frame = (void *)(image->dlpi_addr + part->p_vaddr);
    }
    return holds;
}

/* C++ exceptions find their unwind tables through this. */
int _dl_find_object(void *address, struct dl_find_object *found)
{
    found->dlfo_map_start = address;
    return dl_iterate_phdr(search_image, found) ? 0 : -1;
}
/* NOLINTEND */
