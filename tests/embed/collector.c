/* Stands in for VTune's collector, which ittapi loads. It prints each method-load event. */
#include <jitprofiling.h>
#include <stdio.h>

unsigned Initialize(void);
unsigned NotifyEvent(iJIT_JVM_EVENT type, void *data);

unsigned Initialize(void)
{
    return iJIT_SAMPLING_ON;
}

unsigned NotifyEvent(iJIT_JVM_EVENT type, void *data)
{
    const iJIT_Method_Load_V2 *event = data;
    if (type != iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2)
        return 0;
    fprintf(stderr, "load\t%u\t%s\t%p\t%u\t%s\t%s\t", event->method_id, event->method_name,
            event->method_load_address, event->method_size,
            event->module_name ? event->module_name : "",
            event->source_file_name ? event->source_file_name : "");
    for (unsigned i = 0; i < event->line_number_size; i++)
        fprintf(stderr, "%u:%u ", event->line_number_table[i].Offset,
                event->line_number_table[i].LineNumber);
    fputc('\n', stderr);
    return 1;
}
