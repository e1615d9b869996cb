/* speedscope's JSON, with a sampled profile for each name of a thread. Its file-format-spec.ts has
 * the fields. */
#include "base/arena.h"
#include "base/compare.h"
#include "base/map.h"
#include "base/vector.h"
#include "export/export.h"

/* The format wants each thread's stacks together, so they are gathered first. */
struct stack {
    struct stack *next;
    uint64_t weight;
    size_t depth;
    uint32_t locations[]; /* outermost first */
};

struct thread {
    const char *name;
    uint64_t weight;
    struct stack *first, **end;
};

struct writer {
    struct cp_sink *out;
    const struct cp_recording *recording;
    CP_VECTOR(struct thread *) threads;
    struct cp_map threads_by_name; /* equal names are one pointer */
    struct cp_arena arena;

    CP_VECTOR(char *) indexes; /* each location's own, encoded */
    CP_VECTOR(const char *) row;
};

/* jansson refuses a NULL container or value, which is what it gives when memory runs out. */
static void check(struct writer *writer, int result)
{
    if (result != 0)
        cp_sink_require(writer->out, NULL);
}

static void add(struct writer *writer, const char *name, json_t *value)
{
    cp_json_add(writer->out, name, cp_sink_require(writer->out, value));
}

/* NULL if memory runs out. */
static struct thread *thread_named(struct writer *writer, const char *name)
{
    struct thread *thread = cp_map_get(&writer->threads_by_name, (uintptr_t)name);
    if (thread)
        return thread;
    thread = cp_arena_new(&writer->arena, struct thread, 1);
    if (!thread || !cp_vector_push(&writer->threads, thread) ||
        !cp_map_put(&writer->threads_by_name, (uintptr_t)name, thread))
        return NULL;
    *thread = (struct thread){.name = name, .end = &thread->first};
    return thread;
}

static void gather_stack(void *context, const struct clrpeek_sampled_stack *sampled)
{
    struct writer *writer = context;
    size_t depth = sampled->location_count;
    struct thread *thread = thread_named(writer, sampled->thread);
    struct stack *stack =
        cp_arena_alloc(&writer->arena, 1, sizeof(*stack) + depth * sizeof(*stack->locations));
    if (!thread || !stack || !cp_vector_reserve(&writer->row, depth)) {
        cp_sink_require(writer->out, NULL);
        return;
    }
    stack->weight = sampled->weight;
    stack->depth = depth;
    for (size_t i = 0; i < depth; i++)
        stack->locations[depth - 1 - i] = sampled->locations[i]->index;
    thread->weight += sampled->weight;
    *thread->end = stack;
    thread->end = &stack->next;
}

static int compare_busiest_first(const void *a, const void *b)
{
    const struct thread *const *left = a, *const *right = b;
    return cp_compare_numbers((*right)->weight, (*left)->weight);
}

static void write_stack(struct writer *writer, const struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        writer->row.items[i] = writer->indexes.items[stack->locations[i]];
    cp_json_add_row(writer->out, writer->row.items, stack->depth);
}

static void write_thread(struct writer *writer, const struct thread *thread)
{
    struct cp_sink *out = writer->out;
    cp_json_begin_object(out, NULL, NULL);
    add(writer, "type", json_string("sampled"));
    bool is_bytes = writer->recording->profile->kind == CLRPEEK_PROFILE_OF_ALLOCATIONS;
    add(writer, "unit", json_string(is_bytes ? "bytes" : "nanoseconds"));
    add(writer, "name", cp_json_text(thread->name ? thread->name : "all threads"));
    add(writer, "startValue", json_integer(0));
    add(writer, "endValue", json_integer((json_int_t)thread->weight));
    cp_json_begin_list(out, "samples");
    for (const struct stack *stack = thread->first; stack; stack = stack->next)
        write_stack(writer, stack);
    cp_json_end_list(out);
    cp_json_begin_list(out, "weights");
    for (const struct stack *stack = thread->first; stack; stack = stack->next)
        add(writer, NULL, json_integer((json_int_t)stack->weight));
    cp_json_end_list(out);
    cp_json_end_object(out);
}

static void write_frame(struct writer *writer, const struct clrpeek_location *location)
{
    json_t *frame = json_object();
    check(writer, json_object_set_new(frame, "name", cp_json_text(location->function->name)));
    if (location->file)
        check(writer, json_object_set_new(frame, "file", cp_json_text(location->file)));
    if (location->line)
        check(writer, json_object_set_new(frame, "line", json_integer(location->line)));
    add(writer, NULL, frame);

    json_auto_t *index = json_integer(location->index);
    char *encoded = json_dumps(index, JSON_ENCODE_ANY);
    if (!encoded || !cp_vector_push(&writer->indexes, encoded)) {
        free(encoded);
        cp_sink_require(writer->out, NULL);
    }
}

void cp_write_speedscope(struct cp_sink *out, const struct cp_recording *recording)
{
    struct writer writer = {out, .recording = recording};
    cp_json_begin_object(out, NULL, NULL);
    add(&writer, "$schema", json_string("https://www.speedscope.app/file-format-schema.json"));
    add(&writer, "exporter", json_string("clrpeek@" CP_VERSION));
    add(&writer, "name", cp_json_text(recording->title));
    cp_json_begin_object(out, "shared", NULL);
    cp_json_begin_list(out, "frames");
    for (size_t i = 0; i < recording->profile->location_count; i++)
        write_frame(&writer, recording->profile->locations[i]);
    cp_json_end_list(out);
    cp_json_end_object(out);

    if (!out->failure)
        recording->visit(recording->stacks, gather_stack, &writer);
    cp_vector_sort(&writer.threads, compare_busiest_first);
    cp_json_begin_list(out, "profiles");
    CP_FOR_EACH(thread, &writer.threads)
        write_thread(&writer, *thread);
    cp_json_end_list(out);
    cp_json_end_object(out);
    CP_FOR_EACH(index, &writer.indexes)
        free(*index);
    cp_vector_deinit(&writer.indexes);
    cp_vector_deinit(&writer.row);
    cp_vector_deinit(&writer.threads);
    cp_map_deinit(&writer.threads_by_name);
    cp_arena_deinit(&writer.arena);
}
