/* A standalone GC that forwards to the runtime's own. Before each collection marks anything, it
 * writes down the roots and stops the process. It supports the workstation GC, without background
 * collections, of .NET 8 to 10. collector.py sets it up and reads its lines, in hexadecimal:
 *
 *   thread TID SLOT VALUE FLAGS    SLOT is 0 if the runtime showed only a copy of the value
 *   handle 0 SLOT VALUE FLAGS
 *   dependent 0 SLOT VALUE 0
 *   finalizer 0 SLOT VALUE 0
 *   stopped
 *   same | changed                 whether the collection itself then met the same thread roots
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* The start of the runtime's ScanContext. */
struct scan_context {
    const char *thread;
    int thread_number, thread_count;
    uintptr_t stack_limit;
    bool promotion;
};

typedef void root_callback(uintptr_t *slot, struct scan_context *context, uint32_t flags);
typedef void handle_callback(uintptr_t *slot, void *secondary, uint32_t flags,
                             struct scan_context *context, bool dependent);
typedef void scan_threads(void *runtime, root_callback *visit, int condemned, int oldest,
                          struct scan_context *context);
typedef void scan_finalizer_queue(void *heap, root_callback *visit, struct scan_context *context);
typedef void scan_handles(void *heap, handle_callback *visit, int generation,
                          struct scan_context *context);

/* Places in the virtual tables of IGCToCLR and IGCHeap. */
enum {
    RUNTIME_SCAN_ROOTS = 2,
    RUNTIME_METHODS_MAX = 128,
    HEAP_SCAN_FINALIZER_QUEUE = 66,
    HEAP_SCAN_HANDLES = 67,
    HEAP_SCAN_DEPENDENT_HANDLES = 68,
};

enum {
    ROOT_INTERIOR = 1,
    ROOT_FLAGS = 3,
};

static void *runtime_methods[RUNTIME_METHODS_MAX];
static scan_threads *real_scan;
static void ***heap;
static FILE *out;
static size_t thread_id_offset, stack_base_offset;

/* The state of one pass over the threads. */
static struct {
    root_callback *collector; /* NULL in the pass that records */
    uintptr_t frame;
    uint64_t digest;
} pass;

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    if (!value) {
        fprintf(stderr, "gcshim: %s is not set\n", name);
        abort();
    }
    return value;
}

static void *real_function(const char *name)
{
    void *library = dlopen(setting("GCSHIM_REAL_GC"), RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "gcshim: %s\n", dlerror());
        abort();
    }
    return function;
}

static void say(const char *word)
{
    fprintf(out, "%s\n", word);
    fflush(out);
}

static void write_root(const char *kind, uintptr_t tid, uintptr_t slot, uintptr_t value,
                       uint32_t flags)
{
    if (value)
        fprintf(out, "%s %" PRIxPTR " %" PRIxPTR " %" PRIxPTR " %x\n", kind, tid, slot, value,
                flags);
}

static uintptr_t thread_field(const struct scan_context *context, size_t offset)
{
    uintptr_t value;
    memcpy(&value, context->thread + offset, sizeof(value));
    return value;
}

/* The runtime drops most interior pointers into the thread's stack, but not those that point below
 * its newest transition frame. They keep nothing alive either. */
static bool points_into_stack(const struct scan_context *context, uintptr_t value)
{
    uintptr_t limit = thread_field(context, stack_base_offset + sizeof(uintptr_t));
    return limit <= value && value < thread_field(context, stack_base_offset);
}

static void on_thread_root(uintptr_t *slot, struct scan_context *context, uint32_t flags)
{
    uintptr_t address = (uintptr_t)slot, value = *slot;
    if ((uintptr_t)__builtin_frame_address(0) < address && address < pass.frame)
        address = 0; /* a local variable of the runtime's stack walk */

    if (value && !(flags & ROOT_INTERIOR && points_into_stack(context, value))) {
        uintptr_t tid = thread_field(context, thread_id_offset);
        const uintptr_t words[] = {tid, address, value, flags};
        for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
            pass.digest = (pass.digest ^ words[i]) * 0x100000001b3;
        if (!pass.collector)
            write_root("thread", tid, address, value, flags & ROOT_FLAGS);
    }
    if (pass.collector)
        pass.collector(slot, context, flags);
}

static void on_handle(uintptr_t *slot, void *secondary __attribute__((unused)), uint32_t flags,
                      struct scan_context *context __attribute__((unused)), bool dependent)
{
    write_root(dependent ? "dependent" : "handle", 0, (uintptr_t)slot, *slot, flags);
}

static void on_finalizable(uintptr_t *slot, struct scan_context *context __attribute__((unused)),
                           uint32_t flags)
{
    write_root("finalizer", 0, (uintptr_t)slot, *slot, flags);
}

static void record_global_roots(int oldest, struct scan_context *context)
{
    ((scan_finalizer_queue *)(*heap)[HEAP_SCAN_FINALIZER_QUEUE])(heap, on_finalizable, context);
    ((scan_handles *)(*heap)[HEAP_SCAN_HANDLES])(heap, on_handle, oldest, context);
    ((scan_handles *)(*heap)[HEAP_SCAN_DEPENDENT_HANDLES])(heap, on_handle, oldest, context);
}

static void scan(void *runtime, root_callback *collector, int condemned, int oldest,
                 struct scan_context *context)
{
    if (!context->promotion) {
        real_scan(runtime, collector, condemned, oldest, context);
        return;
    }
    pass.frame = (uintptr_t)__builtin_frame_address(0);
    pass.collector = NULL;
    pass.digest = 0;
    record_global_roots(oldest, context);
    real_scan(runtime, on_thread_root, condemned, oldest, context);
    uint64_t recorded = pass.digest;
    say("stopped");
    raise(SIGSTOP);

    pass.collector = collector;
    pass.digest = 0;
    real_scan(runtime, on_thread_root, condemned, oldest, context);
    say(pass.digest == recorded ? "same" : "changed");
}

void GC_VersionInfo(void *version)
{
    ((void (*)(void *))real_function("GC_VersionInfo"))(version);
}

int GC_Initialize(void ***runtime, void ****new_heap, void *handle_manager, void *globals)
{
    /* The driver's other children may inspect us, and we never outlive it. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    thread_id_offset = strtoul(setting("GCSHIM_THREAD_ID_OFFSET"), NULL, 0);
    stack_base_offset = strtoul(setting("GCSHIM_STACK_BASE_OFFSET"), NULL, 0);
    int fd = (int)strtol(setting("GCSHIM_FD"), NULL, 0);
    out = fdopen(fd, "w");
    if (!out || fcntl(fd, F_SETFD, FD_CLOEXEC))
        abort();

    memcpy(runtime_methods, *runtime, sizeof(runtime_methods));
    real_scan = (scan_threads *)runtime_methods[RUNTIME_SCAN_ROOTS];
    runtime_methods[RUNTIME_SCAN_ROOTS] = (void *)scan;
    *runtime = runtime_methods;

    int (*initialize)(void *, void *, void *, void *) = real_function("GC_Initialize");
    int result = initialize(runtime, new_heap, handle_manager, globals);
    heap = *new_heap;
    return result;
}
