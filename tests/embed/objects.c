/* Handles, calls, and the soak. */
#include <mono/metadata/mono-gc.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "host.h"

enum {
    PATIENCE_MS = 30000,
    SOAK_THREADS = 64,
    SHELF_SIZE = 256,
    WEAK_COUNT = 100,
};

__attribute__((noinline)) static clrpeek_handle new_item(int64_t id, uint32_t flags)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    clrpeek_handle local = call("Hosted.Item:.ctor(long)", 0, WITH(INTEGER(id))).as.object, kept;
    OK(clrpeek_handle_copy(local, flags, &kept, &error));
    return kept;
}

static int64_t id_of(clrpeek_handle item)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    return call("Hosted.Item:Id", item, NOTHING).as.integer;
}

/* Inverted, so that it does not pin the object. */
static uintptr_t place_of(clrpeek_handle handle)
{
    CLRPEEK_AUTO_SCOPE(scope);
    MonoObject *object;
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    OK(clrpeek_handle_target(handle, &object, &error));
    return ~(uintptr_t)object;
}

static clrpeek_handle strong, pinned, weak_of_strong, weak[WEAK_COUNT];
static uintptr_t strong_place, pinned_place;

/* On a thread that then ends, so that no stack holds the objects. */
static void make_handles(void)
{
    strong = new_item(1, CLRPEEK_HANDLE_STRONG);
    pinned = new_item(2, CLRPEEK_HANDLE_PINNED);
    for (size_t i = 0; i < WEAK_COUNT; i++)
        weak[i] = new_item(3, CLRPEEK_HANDLE_WEAK);
    strong_place = place_of(strong);
    pinned_place = place_of(pinned);
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    OK(clrpeek_handle_copy(strong, CLRPEEK_HANDLE_WEAK, &weak_of_strong, &error));
}

static void release_without_entering(void)
{
    OK(clrpeek_handle_ref(strong, &error));
    OK(clrpeek_handle_unref(strong, &error));
    OK(clrpeek_handle_unref(strong, &error));
    EXPECT(CLRPEEK_EMBED_RELEASED, clrpeek_handle_unref(strong, &error));
    CHECK(!mono_thread_info_current_unchecked());
}

static void check_locals(void)
{
    clrpeek_scope scope;
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    clrpeek_handle local = call("Hosted.Item:.ctor", 0, WITH(INTEGER(4))).as.object;
    clrpeek_handle promoted = call("Hosted.Item:.ctor", 0, WITH(INTEGER(5))).as.object;
    OK(clrpeek_handle_ref(promoted, &error));
    CHECK(id_of(local) == 4);
    OK(clrpeek_scope_leave(scope, &error));
    clrpeek_handle successor = new_item(6, CLRPEEK_HANDLE_STRONG);
    EXPECT(CLRPEEK_EMBED_RELEASED, clrpeek_handle_ref(local, &error));
    EXPECT(CLRPEEK_EMBED_RELEASED, clrpeek_handle_ref(UINT64_MAX, &error));
    CHECK(id_of(promoted) == 5 && id_of(successor) == 6);
    OK(clrpeek_handle_unref(promoted, &error));
    OK(clrpeek_handle_unref(successor, &error));
}

static void check_unloading(void)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    MonoDomain *domain = mono_domain_create_appdomain((char[]){"plug-in"}, NULL);
    clrpeek_scope inner;
    OK(clrpeek_scope_enter(domain, &inner, &error));
    CHECK(mono_domain_assembly_open(domain, host_assembly));
    clrpeek_handle orphan = new_item(7, CLRPEEK_HANDLE_STRONG);
    OK(clrpeek_scope_leave(inner, &error));
    mono_domain_unload(domain);

    clrpeek_handle successor = new_item(8, CLRPEEK_HANDLE_STRONG);
    work();
    CHECK(place_of(orphan) == ~(uintptr_t)0);
    OK(clrpeek_handle_unref(orphan, &error));
    CHECK(id_of(successor) == 8 && id_of(pinned) == 2);
    OK(clrpeek_handle_unref(successor, &error));
}

static void handles(void)
{
    on_thread(make_handles);
    work();
    printf("moved %d\n", place_of(strong) != strong_place);
    CHECK(id_of(strong) == 1 && id_of(pinned) == 2 && id_of(weak_of_strong) == 1);
    CHECK(place_of(pinned) == pinned_place);
    size_t gone = 0;
    for (size_t i = 0; i < WEAK_COUNT; i++) {
        gone += place_of(weak[i]) == ~(uintptr_t)0;
        OK(clrpeek_handle_unref(weak[i], &error));
    }
    /* Boehm may take a stray word for a pointer. */
    CHECK(gone > WEAK_COUNT * 9 / 10);
    on_thread(release_without_entering);
    check_locals();
    check_unloading();
    OK(clrpeek_handle_unref(weak_of_strong, &error));
    CHECK(clrpeek_handles_audit() == 1);
    OK(clrpeek_embed_shutdown(PATIENCE_MS, &error));
    OK(clrpeek_handle_unref(pinned, &error));
    CHECK(clrpeek_handles_audit() == 0);
}

static void debug_handles(void)
{
    new_item(1, CLRPEEK_HANDLE_STRONG);                           /* leaks */
    clrpeek_handle released = new_item(2, CLRPEEK_HANDLE_STRONG); /* makes */
    OK(clrpeek_handle_unref(released, &error));                   /* releases */
    OK(clrpeek_handle_unref(new_item(3, CLRPEEK_HANDLE_STRONG), &error));
    EXPECT(CLRPEEK_EMBED_RELEASED, clrpeek_handle_ref(released, &error)); /* uses */
    OK(clrpeek_embed_shutdown(PATIENCE_MS, &error));
}

static void refuse(int status, const char *description, clrpeek_handle self,
                   const struct clrpeek_embed_value *arguments, size_t count)
{
    EXPECT(status, try_call(description, self, arguments, count, NULL));
    puts(error.message);
}

static void check_refusals(clrpeek_handle dog)
{
    const char *add = "Hosted.Calls:Add(int,byte)";
    refuse(CLRPEEK_INVALID, "Hosted.Calls.Add", 0, NOTHING);
    refuse(CLRPEEK_NOT_FOUND, "Hosted.Calls:Add(int)", 0, NOTHING);
    refuse(CLRPEEK_NOT_FOUND, "Calls:Churn", 0, NOTHING);
    refuse(CLRPEEK_INVALID, "Hosted.Calls:Add", 0, NOTHING);
    refuse(CLRPEEK_INVALID, add, 0, WITH(INTEGER(1)));
    refuse(CLRPEEK_INVALID, add, 0, WITH(INTEGER(1), INTEGER(256)));
    refuse(CLRPEEK_INVALID, add, 0, WITH(REAL(1), INTEGER(1)));
    refuse(CLRPEEK_INVALID, add, 0, WITH(STRING("1"), INTEGER(1)));
    refuse(CLRPEEK_INVALID, add, 0, WITH(OBJECT(0), INTEGER(1)));
    refuse(CLRPEEK_INVALID, add, dog, WITH(INTEGER(1), INTEGER(1)));
    refuse(CLRPEEK_INVALID, "Hosted.Calls:Echo", 0, WITH(OBJECT(dog)));
    refuse(CLRPEEK_INVALID, "Hosted.Calls:Echo", 0, WITH(INTEGER(1)));
    refuse(CLRPEEK_INVALID, "Hosted.Calls:Echo", 0, WITH(STRING("\xff")));
    refuse(CLRPEEK_INVALID, "Hosted.Item:Id", 0, NOTHING);
    refuse(CLRPEEK_INVALID, "Hosted.Item:Id", dog, NOTHING);
    refuse(CLRPEEK_INVALID, "Hosted.Shape:.ctor", 0, NOTHING);
    refuse(CLRPEEK_INVALID, "Hosted.Calls:Generic", 0, NOTHING);
    refuse(CLRPEEK_INVALID, "Hosted.Box`1:Open", 0, NOTHING);
    refuse(CLRPEEK_UNSUPPORTED, "Hosted.Calls:ByReference", 0, WITH(INTEGER(1)));
}

static void check_exception(void)
{
    MonoMethod *method;
    const struct clrpeek_embed_exception *thrown;
    OK(clrpeek_embed_find(NULL, "Hosted.Calls:Throw(string)", &method, &error));
    EXPECT(CLRPEEK_EMBED_EXCEPTION,
           clrpeek_embed_invoke(method, 0, WITH(STRING("no luck")), NULL, &thrown, &error));
    CHECK(strcmp(error.message, "System.InvalidOperationException: no luck") == 0);
    CHECK(strcmp(thrown->type, "System.InvalidOperationException") == 0);
    CHECK(strcmp(thrown->message, "no luck") == 0);
    CHECK(strstr(thrown->trace, "inner cause") && strstr(thrown->trace, "at Hosted.Calls.Inner"));
    clrpeek_handle inner =
        call("System.Exception:get_InnerException", thrown->object, NOTHING).as.object;
    CHECK(strcmp(call("System.Exception:get_Message", inner, NOTHING).as.string, "inner cause") ==
          0);
}

static void calls(void)
{
    clrpeek_scope scope;
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    CHECK(call("Hosted.Calls:Add(int, byte)", 0, WITH(INTEGER(-300), INTEGER(255))).as.integer ==
          -45);
    CHECK(call("Hosted.Calls:Add(double,single)", 0, WITH(INTEGER(2), REAL(0.5))).as.real == 2.5);
    CHECK(call("Hosted.Calls:Raise", 0, WITH(INTEGER(-2), INTEGER(0))).as.integer == -2);
    CHECK(call("Hosted.Calls:Raise", 0, WITH(INTEGER(-2), INTEGER(1))).as.integer == 7);
    CHECK(strcmp(call("Hosted.Calls:Echo", 0, WITH(STRING("é😀"))).as.string, "é😀") == 0);
    CHECK(strcmp(call("Hosted.Calls:Echo", 0, WITH(STRING(""))).as.string, "") == 0);
    CHECK(call("Hosted.Calls:Echo", 0, WITH(STRING(NULL))).kind == CLRPEEK_EMBED_NULL);
    const char *text = call("Hosted.Calls:Long", 0, NOTHING).as.string;
    CHECK(strlen(text) == 2 * 8191 + 4 + 70000 && strstr(text, "é😀x"));

    clrpeek_handle dog = call("Hosted.Animal/Dog:.ctor", 0, NOTHING).as.object;
    CHECK(strcmp(call("Hosted.Animal:Sound", dog, NOTHING).as.string, "woof") == 0);
    struct clrpeek_embed_value point = call("Hosted.Point:.ctor", 0, WITH(INTEGER(1), INTEGER(2)));
    point = call("Hosted.Point:Swap", 0, WITH(point));
    CHECK(call("Hosted.Point:Sum", point.as.object, NOTHING).as.integer == 103);
    text = call("System.Object:ToString", point.as.object, NOTHING).as.string;
    CHECK(strcmp(text, "Hosted.Point") == 0);
    struct clrpeek_embed_value made =
        call("System.String:.ctor(char,int)", 0, WITH(INTEGER('z'), INTEGER(3)));
    CHECK(strcmp(call("Hosted.Calls:Echo", 0, WITH(made)).as.string, "zzz") == 0);

    check_exception();
    check_refusals(dog);
    OK(clrpeek_scope_leave(scope, &error));
    CHECK(clrpeek_handles_audit() == 0);
}

/* Threads pass objects to each other over the shelf. An object's id is its place there. */
static _Atomic clrpeek_handle shelf[SHELF_SIZE];
static atomic_long thread_count, checked_count, mono_handle_count;
static uint64_t soak_end;

static void visit_shelf(void)
{
    unsigned seed = (unsigned)thread_count++;
    for (int rounds = rand_r(&seed) % 8; rounds >= 0; rounds--) {
        int place = rand_r(&seed) % SHELF_SIZE;
        bool enters = seed % 8 != 0;
        clrpeek_handle made = enters ? new_item(place, seed / 8 % 2 * CLRPEEK_HANDLE_PINNED) : 0;
        clrpeek_handle taken = atomic_exchange(&shelf[place], made);
        sched_yield();
        if (taken && enters) {
            CHECK(id_of(taken) == place);
            checked_count++;
        }
        OK(clrpeek_handle_unref(taken, &error));
    }
}

static void keep_visiting(void)
{
    for (int visits = 0; visits < 3 || cp_now() < soak_end; visits++)
        on_thread(visit_shelf);
}

/* Mono holds handles to thread objects of its own, so only those to our items are counted. */
static atomic_bool is_ours[1 << 20];

static bool is_item(MonoObject *object)
{
    return object && strcmp(mono_class_get_name(mono_object_get_class(object)), "Item") == 0;
}

static void on_handle_made(CP_UNUSED MonoProfiler *profiler, uint32_t handle,
                           CP_UNUSED MonoGCHandleType type, MonoObject *object)
{
    if (is_item(object)) {
        CHECK(handle < CP_COUNT_OF(is_ours));
        mono_handle_count++;
        is_ours[handle] = true;
    }
}

/* Mono's own view: none of the handles that it gave for an item still leads to one. */
static void check_mono_handles(void)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    for (uint32_t handle = 0; handle < CP_COUNT_OF(is_ours); handle++)
        CHECK(!is_ours[handle] || !is_item(mono_gchandle_get_target(handle)));
}

static void soak(void)
{
    const char *seconds = getenv("CLRPEEK_SOAK_SECONDS");
    soak_end = cp_now() + (uint64_t)(seconds ? strtod(seconds, NULL) * CP_SECOND : 0);
    mono_profiler_set_gc_handle_created_callback(mono_profiler_create(NULL), on_handle_made);
    pthread_t drivers[SOAK_THREADS];
    for (size_t i = 0; i < SOAK_THREADS; i++)
        drivers[i] = spawn(keep_visiting);
    for (size_t i = 0; i < SOAK_THREADS; i++) {
        while (pthread_tryjoin_np(drivers[i], NULL)) {
            work();
            cp_nap(CP_MILLISECOND);
        }
    }
    work();
    for (int place = 0; place < SHELF_SIZE; place++) {
        CHECK(!shelf[place] || id_of(shelf[place]) == place);
        OK(clrpeek_handle_unref(shelf[place], &error));
    }
    CHECK(clrpeek_handles_audit() == 0 && checked_count && mono_handle_count >= checked_count);
    check_mono_handles();
    printf("%ld threads, %ld objects checked, %d collections\n", thread_count, checked_count,
           mono_gc_collection_count(0));
    OK(clrpeek_embed_shutdown(PATIENCE_MS, &error));
}

const struct host_case host_cases[] = {
    {"handles", handles, 0},
    {"debug-handles", debug_handles, CLRPEEK_EMBED_DEBUG},
    {"calls", calls, 0},
    {"soak", soak, 0},
    {0},
};
