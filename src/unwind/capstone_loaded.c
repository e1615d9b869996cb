#include <dlfcn.h>

#include "unwind/capstone.h"

#define QUOTE(word) #word
#define LIBRARY(major) "libcapstone.so." QUOTE(major)

cp_status cp_capstone_bind(struct cp_capstone *capstone, struct clrpeek_error *error)
{
    void *library = dlopen(LIBRARY(CS_API_MAJOR), RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "Mono targets need the capstone library; install it (libcapstone%d on "
                       "Debian and Ubuntu): %s",
                       CS_API_MAJOR, dlerror());
    *capstone = (struct cp_capstone){.open = dlsym(library, "cs_open"),
                                     .set_option = dlsym(library, "cs_option"),
                                     .allocate = dlsym(library, "cs_malloc"),
                                     .next = dlsym(library, "cs_disasm_iter"),
                                     .free = dlsym(library, "cs_free"),
                                     .close = dlsym(library, "cs_close")};
    dlclose(library);
    return CLRPEEK_OK;
}
