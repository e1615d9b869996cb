/* Runs an assembly in libmonosgen, as a program that embeds Mono does.
 *   host [--debug] [JIT OPTION]... ASSEMBLY [ARGUMENT]... */
#include <mono/jit/jit.h>
#include <mono/metadata/assembly.h>
#include <mono/metadata/mono-config.h>
#include <mono/metadata/mono-debug.h>
#include <stdio.h>
#include <string.h>

#ifndef PREFIX
#define PREFIX "/usr"
#endif

int main(int argc, char **argv)
{
    mono_set_dirs(PREFIX "/lib", strcmp(PREFIX, "/usr") == 0 ? "/etc" : PREFIX "/etc");
    mono_config_parse(NULL);
    int first = 1;
    for (; first < argc && argv[first][0] == '-'; first++) {
        if (strcmp(argv[first], "--debug") == 0)
            mono_debug_init(MONO_DEBUG_FORMAT_MONO);
        else
            mono_jit_parse_options(1, &argv[first]);
    }

    MonoDomain *domain = first < argc ? mono_jit_init(argv[first]) : NULL;
    MonoAssembly *assembly = domain ? mono_domain_assembly_open(domain, argv[first]) : NULL;
    if (!assembly) {
        fputs("host: cannot open the assembly\n", stderr);
        return 2;
    }
    return mono_jit_exec(domain, assembly, argc - first, argv + first);
}
