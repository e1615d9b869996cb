/* Only for the static executable, which can load no library. SQLite refers to dlopen() for its
 * extensions, which a query may not load anyway, and the linker sends that reference here. */
#include <stddef.h>

void *refuse_library(const char *path, int flags) __asm__("__wrap_dlopen");

void *refuse_library(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}
