/* SGen's own answers. It waits for requests in native code, so answering allocates nothing.
 *
 *   walk FILE      writes "ADDRESS SIZE REFERENCE..." for each object of mono_gc_walk_heap()
 *   collect FILE   collects, and writes "SLOT OBJECT" for each root that the collector reports
 *   poke ADDRESS HEX   overwrites memory, as a native buffer overrun would
 *   stall          collects, and stays in the middle of that until the next line
 *
 * As a profiler, --profile=collector:N holds any program once it has compiled N methods. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Mono's headers are not needed for so little. */
typedef int object_callback(void *object, void *class, uintptr_t size, uintptr_t count,
                            void **references, const uintptr_t *offsets, void *data);
int mono_gc_walk_heap(int flags, object_callback *callback, void *data);
void mono_gc_collect(int generation);
unsigned mono_object_get_size(void *object);
void *mono_profiler_create(void *profiler);
void mono_profiler_set_gc_roots_callback(void *handle,
                                         void (*)(void *, uint64_t, void **, void **));
void mono_profiler_set_jit_done_callback(void *handle, void (*)(void *, void *, void *));

const char *collector_serve(void);
void mono_profiler_init_collector(const char *options);

static char request[4096];
static FILE *out;
static long methods_to_go;

static bool read_request(void)
{
    bool more = fgets(request, sizeof(request), stdin);
    request[strcspn(request, "\n")] = '\0';
    return more;
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

/* An object with many references comes several times, and has a size only the first time. */
static int write_object(void *object, void *class, uintptr_t size, uintptr_t count,
                        void **references, const uintptr_t *offsets, void *data)
{
    (void)class, (void)offsets, (void)data;
    if (size)
        fprintf(out, "\n%p %x", object, mono_object_get_size(object));
    for (uintptr_t i = 0; i < count; i++)
        fprintf(out, " %p", references[i]);
    return 0;
}

static void write_roots(void *profiler, uint64_t count, void **slots, void **objects)
{
    (void)profiler;
    for (uint64_t i = 0; i < count; i++)
        fprintf(out, "%" PRIxPTR " %" PRIxPTR "\n", (uintptr_t)slots[i], (uintptr_t)objects[i]);
}

/* Roots are reported when objects have been moved, and the nursery is not yet rebuilt. */
static void stall(void *profiler, uint64_t count, void **slots, void **objects)
{
    (void)profiler, (void)count, (void)slots, (void)objects;
    if (strcmp(request, "stall") == 0) {
        say("stalled");
        read_request();
    }
}

static void collect(void (*on_roots)(void *, uint64_t, void **, void **))
{
    void *handle = mono_profiler_create(NULL);
    mono_profiler_set_gc_roots_callback(handle, on_roots);
    mono_gc_collect(1);
    mono_profiler_set_gc_roots_callback(handle, NULL);
}

static void poke(char *arguments)
{
    unsigned char *address = (void *)strtoull(arguments, &arguments, 0);
    for (const char *hex = arguments + 1; *hex; hex += 2)
        *address++ = (unsigned char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
}

/* Returns the first request that is not its own. */
const char *collector_serve(void)
{
    while (read_request()) {
        char *argument = strchrnul(request, ' ') + 1;
        if (strncmp(request, "walk ", 5) == 0) {
            out = fopen(argument, "w");
            mono_gc_walk_heap(0, write_object, NULL);
            fclose(out);
        } else if (strncmp(request, "collect ", 8) == 0) {
            out = fopen(argument, "w");
            collect(write_roots);
            fclose(out);
        } else if (strncmp(request, "poke ", 5) == 0) {
            poke(argument);
        } else if (strcmp(request, "stall") == 0) {
            collect(stall);
        } else {
            return request;
        }
        say("done");
    }
    _Exit(0);
}

static void count_method(void *profiler, void *method, void *code)
{
    (void)profiler, (void)method, (void)code;
    if (__atomic_sub_fetch(&methods_to_go, 1, __ATOMIC_RELAXED) == 0) {
        say("READY");
        collector_serve();
    }
}

void mono_profiler_init_collector(const char *options)
{
    methods_to_go = strtol(strchr(options, ':') + 1, NULL, 10);
    mono_profiler_set_jit_done_callback(mono_profiler_create(NULL), count_method);
}
