#include "target/core.h"

cp_status cp_core_copy_threads(CP_UNUSED struct cp_source *source, CP_UNUSED cp_os_threads *threads,
                               struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_UNSUPPORTED, "cores cannot be read yet");
}

cp_status cp_source_open_core(CP_UNUSED const char *path, CP_UNUSED const char *sysroot,
                              CP_UNUSED struct cp_source **source, struct clrpeek_error *error)
{
    return cp_core_copy_threads(NULL, NULL, error);
}
