/* libmono-profiler-clrpeek.so. See docs/mono-profiler.md. */
#include "profiler/counting.h"
#include "profiler/jit_events.h"

CLRPEEK_API void mono_profiler_init_clrpeek(const char *description);

void mono_profiler_init_clrpeek(const char *description)
{
    static struct cp_profiler_options options;
    if (options.text)
        cp_die("it is loaded twice; join the options with commas, and check MONO_ENV_OPTIONS");
    cp_profiler_options_parse(description, &options);
    if (options.jitdump_folder || options.vtune)
        cp_jit_events_start(&options);
    if (options.wants_coverage)
        cp_counting_start(&options);
}
