/* The walk of the current thread, from a callback and from a signal handler. */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "host.h"

enum {
    WORKER_COUNT = 4,
    SAMPLE_COUNT = 600,
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static int print_frame(void *label, const struct clrpeek_frame *frame)
{
    bool has_sp = false;
    for (size_t i = 0; i < frame->register_count; i++)
        has_sp |=
            strstr(frame->registers[i]->name, "sp") && frame->registers[i]->value == frame->sp;
    CHECK(has_sp || !frame->register_count);
    printf("%s\t%u\t%u\t%lu\t%u\t%d\t%u\t%zu\t%s\t%s\t%s\t%s\t%s\n", (const char *)label,
           frame->kind, frame->flags, frame->pc, frame->token, (int)frame->il_offset, frame->line,
           frame->register_count, or_empty(frame->method), or_empty(frame->actual_method),
           or_empty(frame->module), or_empty(frame->file), or_empty(frame->domain));
    return 0;
}

static int stop_at_once(CP_UNUSED void *context, CP_UNUSED const struct clrpeek_frame *frame)
{
    return 1;
}

static int walk(uint64_t flags, clrpeek_embed_visitor *visit, const char *label)
{
    struct clrpeek_embed_walk_options options = {sizeof(options), .flags = flags};
    return clrpeek_embed_walk(&options, visit, (void *)label, &error);
}

/* Stays in the callback until standard input ends, so that it can be walked from outside too. */
static int walk_in_callback(void)
{
    {
        CLRPEEK_AUTO_SCOPE(scope);
        OK(clrpeek_scope_enter(NULL, &scope, &error));
        OK(walk(CLRPEEK_STACKS_ACTUAL_METHODS | CLRPEEK_STACKS_REGISTERS, print_frame, "full"));
        OK(walk(CLRPEEK_STACKS_NO_IL_OFFSETS, print_frame, "plain"));
        EXPECT(CLRPEEK_CANCELLED, walk(0, stop_at_once, NULL));
        EXPECT(CLRPEEK_UNSUPPORTED, walk(CLRPEEK_STACKS_VARIABLES, stop_at_once, NULL));
    }
    EXPECT(mono_use_interpreter ? CLRPEEK_UNSUPPORTED : CLRPEEK_OK,
           walk(CLRPEEK_EMBED_WALK_SIGNAL_SAFE, print_frame, "safe"));
    printf("READY %d\n", gettid());
    return getchar();
}

static void descend_in(MonoDomain *domain)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(domain, &scope, &error));
    CHECK(mono_domain_assembly_open(mono_domain_get(), host_assembly));
    call("Hosted.Calls:Descend", 0, WITH(INTEGER((intptr_t)walk_in_callback)));
}

static void descend(void)
{
    EXPECT(CLRPEEK_EMBED_NO_SCOPE, walk(0, stop_at_once, NULL));
    descend_in(NULL);
}

static void callback(void)
{
    on_thread(descend);
}

static void other_domain(void)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    descend_in(mono_domain_create_appdomain((char[]){"plug-in"}, NULL));
    CHECK(mono_domain_get() == mono_get_root_domain());
}

/* ---- Sampling ---- */

static __thread volatile bool is_in_handler;
static __thread MonoMethod *volatile running; /* set around the call that is being sampled */
static atomic_int samples, partial, in_managed, rooted, forbidden_calls;
static atomic_bool is_done;

/* Sanitizers have their own allocator and interceptors. */
#ifndef SANITIZED
#define FORBID_IN_HANDLER(type, name, parameter_list, ...)                                         \
    type name parameter_list                                                                       \
    {                                                                                              \
        static __typeof__(name) *real;                                                             \
        forbidden_calls += is_in_handler;                                                          \
        if (!real)                                                                                 \
            real = dlsym(RTLD_NEXT, #name);                                                        \
        return real(__VA_ARGS__);                                                                  \
    }
FORBID_IN_HANDLER(void *, malloc, (size_t __size), __size)
FORBID_IN_HANDLER(void *, calloc, (size_t __nmemb, size_t __size), __nmemb, __size)
FORBID_IN_HANDLER(void *, realloc, (void *__ptr, size_t __size), __ptr, __size)
FORBID_IN_HANDLER(int, pthread_mutex_lock, (pthread_mutex_t * __mutex), __mutex)
FORBID_IN_HANDLER(int, pthread_mutex_trylock, (pthread_mutex_t * __mutex), __mutex)
FORBID_IN_HANDLER(int, dladdr, (const void *__address, Dl_info *__info), __address, __info)
#endif

struct sample {
    bool has_managed, has_root, has_signal_frame;
};

static int note_frame(void *context, const struct clrpeek_frame *frame)
{
    struct sample *sample = context;
    sample->has_managed |= frame->token != 0;
    sample->has_root |= strcmp(or_empty(frame->method), "Hosted.Calls:Busy") == 0;
    sample->has_signal_frame |= frame->flags & CLRPEEK_FRAME_SIGNAL;
    return 0;
}

/* Every other walk starts in the handler, and so passes the kernel's frame. */
static void take_sample(CP_UNUSED int number, CP_UNUSED siginfo_t *info, void *context)
{
    is_in_handler = true;
    struct sample sample = {0};
    struct clrpeek_embed_walk_options options = {sizeof(options), CLRPEEK_EMBED_WALK_SIGNAL_SAFE,
                                                 samples % 2 ? context : NULL};
    int status = clrpeek_embed_walk(&options, note_frame, &sample, NULL);
    CHECK(sample.has_signal_frame == !options.signal_context);
    partial += status != CLRPEEK_OK;
    in_managed += running && sample.has_managed;
    rooted += running && sample.has_root;
    samples++;
    is_in_handler = false;
}

static atomic_int warm_count;

static void stay_busy(void)
{
    for (int round = 0; !is_done; round++) {
        CLRPEEK_AUTO_SCOPE(scope);
        MonoMethod *method;
        OK(clrpeek_scope_enter(NULL, &scope, &error));
        OK(clrpeek_embed_find(NULL, "Hosted.Calls:Busy", &method, &error));
        running = method;
        OK(clrpeek_embed_invoke(method, 0, NOTHING, NULL, NULL, &error));
        running = NULL;
        if (round % 4 == 0)
            call(round % 16 ? "Hosted.Calls:Compile" : "Hosted.Calls:Churn", 0, NOTHING);
        warm_count += round == 0;
    }
}

static void sampling(void)
{
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    /* A sanitizer's padded frames do not fit Mono's alternate stack. The usual build must. */
#ifndef SANITIZED
    action.sa_flags |= SA_ONSTACK;
#endif
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR2, &action, NULL);
    pthread_t workers[WORKER_COUNT];
    for (size_t i = 0; i < WORKER_COUNT; i++)
        workers[i] = spawn(stay_busy);
    for (size_t i = 0; samples < SAMPLE_COUNT || in_managed < SAMPLE_COUNT / 4; i++) {
        if (warm_count == WORKER_COUNT)
            pthread_kill(workers[i % WORKER_COUNT], SIGUSR2);
        cp_nap(CP_MILLISECOND);
    }
    is_done = true;
    for (size_t i = 0; i < WORKER_COUNT; i++)
        pthread_join(workers[i], NULL);
    printf("{\"samples\": %d, \"partial\": %d, \"in_managed\": %d, \"rooted\": %d, "
           "\"forbidden_calls\": %d}\n",
           samples, partial, in_managed, rooted, forbidden_calls);
}

const struct host_case host_cases[] = {
    {"callback", callback, 0},
    {"other-domain", other_domain, 0},
    {"sampling", sampling, 0},
    {0},
};
