/* The few parts of glibc that Debian's libstdc++ and libgcc_s need and musl lacks. With these, the
 * two serve a .NET runtime that was built for musl. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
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

/* The runtime learns that a thread has ended from the destructor of a thread_local. Without that,
 * .NET 11 keeps pointers into the thread's freed storage. */
struct destructor {
    void (*run)(void *object);
    void *object;
    struct destructor *earlier;
};

static pthread_key_t destructors;

static void run_destructors(void *latest)
{
    for (struct destructor *each = latest, *earlier; each; each = earlier) {
        earlier = each->earlier;
        each->run(each->object);
        free(each);
    }
}

__attribute__((constructor)) static void create_key(void)
{
    if (pthread_key_create(&destructors, run_destructors))
        abort();
}

int __cxa_thread_atexit_impl(void (*run)(void *object), void *object, void *library)
{
    (void)library;
    struct destructor *latest = malloc(sizeof(*latest));
    if (!latest)
        return -1;
    *latest = (struct destructor){run, object, pthread_getspecific(destructors)};
    return pthread_setspecific(destructors, latest);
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
