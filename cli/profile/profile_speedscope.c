/* speedscope's JSON, with a sampled profile for each name of a thread. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/support.h"
#include "profile/profile_formats.h"

struct thread {
    const char *name;
    uint64_t samples;
};

struct writer {
    FILE *file;
    uint64_t period_ns;
    struct thread *threads;
    size_t thread_count;
    const char *thread; /* that is being written */
    const char *separator;
};

static void write_value(FILE *file, const char *before, json_t *value)
{
    fputs(before, file);
    json_dumpf(value, file, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static void count_thread(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct writer *writer = context;
    size_t i = 0;
    while (i < writer->thread_count && writer->threads[i].name != stack->thread)
        i++;
    if (i == writer->thread_count) {
        writer->threads =
            reallocate(writer->threads, ++writer->thread_count, sizeof(struct thread));
        writer->threads[i] = (struct thread){stack->thread, 0};
    }
    writer->threads[i].samples += stack->samples;
}

static int compare_busiest_first(const void *a, const void *b)
{
    const struct thread *left = a, *right = b;
    return compare_numbers(right->samples, left->samples);
}

static void write_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct writer *writer = context;
    if (stack->thread != writer->thread)
        return;
    fprintf(writer->file, "%s[", writer->separator);
    for (size_t i = stack->location_count; i-- > 0;)
        fprintf(writer->file, "%" PRIu32 "%c", stack->locations[i]->index, i ? ',' : ']');
    writer->separator = ",\n";
}

static void write_weight(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct writer *writer = context;
    if (stack->thread != writer->thread)
        return;
    fprintf(writer->file, "%s%" PRIu64, writer->separator, stack->samples * writer->period_ns);
    writer->separator = ",";
}

static void write_thread(struct writer *writer, struct clrpeek_profiler *profiler,
                         const struct thread *thread)
{
    write_value(writer->file, "{\"type\":\"sampled\",\"unit\":\"nanoseconds\",\"name\":",
                text_value(thread->name));
    fprintf(writer->file, ",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[\n",
            thread->samples * writer->period_ns);
    writer->thread = thread->name;
    writer->separator = "";
    clrpeek_profiler_visit(profiler, write_stack, writer);
    fputs("],\n\"weights\":[", writer->file);
    writer->separator = "";
    clrpeek_profiler_visit(profiler, write_weight, writer);
    fputs("]}", writer->file);
}

void write_speedscope(FILE *file, const struct recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\"", file);
    write_value(file, ",\"exporter\":", json_sprintf("clrpeek@%s", clrpeek_version()));
    write_value(file, ",\"name\":", text_value(recording->title));
    fputs(",\"shared\":{\"frames\":[", file);
    for (size_t i = 0; i < profile->location_count; i++) {
        const struct clrpeek_location *location = profile->locations[i];
        json_t *frame = json_object();
        put(frame, "name", text_value(location->function->name));
        put(frame, "file", text_value(location->file));
        put(frame, "line", nonzero_value(location->line));
        write_value(file, i ? ",\n" : "\n", frame);
    }

    struct writer writer = {.file = file, .period_ns = profile->period_ns};
    clrpeek_profiler_visit(recording->sampling->profiler, count_thread, &writer);
    if (writer.threads)
        qsort(writer.threads, writer.thread_count, sizeof(struct thread), compare_busiest_first);
    fputs("]},\"profiles\":[", file);
    for (size_t i = 0; i < writer.thread_count; i++) {
        fputs(i ? ",\n" : "\n", file);
        write_thread(&writer, recording->sampling->profiler, &writer.threads[i]);
    }
    fputs("]}\n", file);
    free(writer.threads);
}
