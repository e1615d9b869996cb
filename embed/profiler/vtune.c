/* Method-load events through ittapi, which loads the collector that VTune names. */
#include "profiler/jit_events.h"

#ifdef CP_HAS_ITTAPI

#include <jitprofiling.h>

void cp_vtune_open(void)
{
    if (iJIT_IsProfilingActive() != iJIT_SAMPLING_ON)
        cp_die("vtune: no collector is active; run under VTune, which sets INTEL_JIT_PROFILER64");
}

void cp_vtune_notify(const struct cp_jit_code *code)
{
    const char *file = code->lines.count ? code->lines.items[0].file : NULL;
    LineNumberInfo *table = calloc(code->lines.count + 1, sizeof(*table));
    cp_require_memory(table);
    /* An entry gives the end of a line's code. A method has one file, and line 0 is none. */
    for (size_t i = 0; i < code->lines.count; i++) {
        const struct cp_jit_line *line = &code->lines.items[i];
        table[i] = (LineNumberInfo){i + 1 < code->lines.count ? line[1].offset : code->size,
                                    line->file == file ? line->line : 0};
    }
    iJIT_Method_Load_V2 event = {
        .method_id = iJIT_GetNewMethodID(),
        .method_name = (char *)code->name,
        .method_load_address = (void *)code->start,
        .method_size = code->size,
        .line_number_size = (unsigned)code->lines.count,
        .line_number_table = file ? table : NULL,
        .source_file_name = (char *)file,
        .module_name = (char *)code->assembly,
    };
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2, &event);
    free(table);
}

#else

void cp_vtune_open(void)
{
    cp_die("vtune: this module was built without ittapi; configure it with -Dittapi=PREFIX");
}

void cp_vtune_notify(CP_UNUSED const struct cp_jit_code *code)
{
}

#endif
