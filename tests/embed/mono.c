/* The `mono` command, built with the same sanitizers as the profiler module that it loads. */
#include <mono/jit/jit.h>
#include <mono/metadata/assembly.h>
#include <stdlib.h>

int mono_main(int argc, char **argv);

int main(int argc, char **argv)
{
    mono_set_dirs(getenv("HOST_LIBRARIES"), getenv("HOST_SETTINGS"));
    return mono_main(argc, argv);
}
