#include <dlfcn.h>

#include "target/stores/curl.h"

#define BIND(name) is_whole &= (curl->name = dlsym(library, "curl_" #name)) != NULL;

cp_status cp_curl_bind(struct cp_curl *curl, struct clrpeek_error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return cp_fail(
            error, CLRPEEK_UNSUPPORTED,
            "symbol servers need libcurl; install it (libcurl4 on Debian and Ubuntu): %s",
            dlerror());
    bool is_whole = true;
    CP_CURL_FUNCTIONS(BIND)
    dlclose(library);
    return is_whole ? CLRPEEK_OK
                    : cp_fail(error, CLRPEEK_UNSUPPORTED, "symbol servers need a newer libcurl");
}
