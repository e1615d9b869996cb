/* The whole command, with allocations that can be made to fail and reads that can be listed.
 *
 * FAULTY_FAIL=N            fails allocation N, counting from 1 and in every library; N+ fails all
 *                          from there on
 * FAULTY_ALLOCATIONS=FILE  lists the first allocation of each call site: N, its size, the callers
 * FAULTY_READS=FILE        lists the first few reads of each call site: address, size, the callers
 * FAULTY_PAGES=FILE        lists every page that is read from a core, by its address
 *
 * The lists of sites miss some unless CLRPEEK_THOROUGH is set. */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "call_site.h"
#include "target/snapshot.h"

/* So that each request to an arena can fail by itself. */
#define CP_ARENA_BLOCK_SIZE 4
#include "base/arena.c" /* NOLINT(bugprone-suspicious-include) */

enum {
    ALLOCATION_DEPTH = 8,
    READ_DEPTH = 6,
    READS_OF_SITE = 3,
    SKIM_STEP = 61,
    PAGE = 4096,
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker and the C library choose these names. */

/* AddressSanitizer allocates before it can check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define CALLER __builtin_return_address(0)
#define BENEATH(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
__attribute__((weak)) __typeof__(__libc_malloc) __interceptor_malloc;
__attribute__((weak)) __typeof__(__libc_calloc) __interceptor_calloc;
__attribute__((weak)) __typeof__(__libc_realloc) __interceptor_realloc;
__attribute__((weak)) __typeof__(__libc_memalign) __interceptor_memalign;

__attribute__((weak)) void __lsan_ignore_object(const void *block);

int __real_main(int argc, char **argv);
__typeof__(__real_main) __wrap_main;
__typeof__(cp_source_open_core) __real_cp_source_open_core, __wrap_cp_source_open_core;
__typeof__(vasprintf) __real_vasprintf, __wrap_vasprintf;
__typeof__(asprintf) __wrap_asprintf;
__typeof__(pthread_getattr_np) __real_pthread_getattr_np, __wrap_pthread_getattr_np;
__typeof__(qsort) __real_qsort, __wrap_qsort;
__typeof__(cp_snapshot_take_watched) __real_cp_snapshot_take_watched,
    __wrap_cp_snapshot_take_watched;

static bool started, skims;
static uint64_t first_failure = UINT64_MAX, last_failure;
static FILE *allocation_list, *read_list, *page_list;
static _Thread_local bool is_spared, is_reading;

static void list_caller(FILE *list, const char *pc)
{
    extern char __executable_start[], etext[];
    Dl_info module = {.dli_fname = "faulty", .dli_fbase = __executable_start};
    if ((pc >= __executable_start && pc < etext) || dladdr(pc, &module))
        fprintf(list, " %s+%#tx", basename(module.dli_fname), pc - (char *)module.dli_fbase - 1);
}

static void list_call(FILE *list, int depth, uint32_t limit, uint64_t value, size_t size)
{
    /* Unwinding is slow. Calls at one depth of the stack are mostly from the same few sites. */
    uint32_t alike = count_visit((uintptr_t)__builtin_frame_address(0));
    if (skims && alike > SKIM_STEP && alike % SKIM_STEP != 0)
        return;
    is_spared = true;
    struct call_site site = call_site_here(depth);
    flockfile(list); /* several threads may be here */
    if (count_visit(site.key) < limit) {
        fprintf(list, "%" PRIu64 " %zu", value, size);
        for (int i = 0; i < site.depth; i++)
            list_caller(list, site.frames[i]);
        fputc('\n', list);
    }
    funlockfile(list);
    is_spared = false;
}

static bool is_linker(const void *caller)
{
    struct dl_find_object module;
    return _dl_find_object((void *)caller, &module) == 0 &&
           (uintptr_t)module.dlfo_map_start == getauxval(AT_BASE);
}

/* capstone 4 uses what it allocates without a check, and the dynamic linker may end the process. */
static bool is_careless(const void *caller)
{
    Dl_info module;
    return is_linker(caller) ||
           (dladdr(caller, &module) && strstr(module.dli_fname, "libcapstone"));
}

UNCHECKED static bool fails(size_t size, const void *caller)
{
    static atomic_uint_fast64_t count;
    if (!started || is_spared)
        return false;
    uint64_t number = ++count;
    if (allocation_list)
        list_call(allocation_list, ALLOCATION_DEPTH, 1, number, size);
    if (number < first_failure || number > last_failure || is_careless(caller))
        return false;
    errno = ENOMEM;
    return true;
}

/* LeakSanitizer overlooks what the dynamic linker keeps, but only as its direct caller. */
UNCHECKED static void *given_to(const void *caller, void *block)
{
    if (started && block && __lsan_ignore_object && is_linker(caller))
        __lsan_ignore_object(block);
    return block;
}

/* The parameters are named as in <stdlib.h>. */
UNCHECKED void *malloc(size_t __size)
{
    return fails(__size, CALLER) ? NULL : given_to(CALLER, BENEATH(malloc)(__size));
}

UNCHECKED void *calloc(size_t __nmemb, size_t __size)
{
    return fails(__nmemb * __size, CALLER) ? NULL
                                           : given_to(CALLER, BENEATH(calloc)(__nmemb, __size));
}

UNCHECKED void *realloc(void *__ptr, size_t __size)
{
    return __size && fails(__size, CALLER) ? NULL
                                           : given_to(CALLER, BENEATH(realloc)(__ptr, __size));
}

void *reallocarray(void *__ptr, size_t __nmemb, size_t __size)
{
    size_t total;
    return realloc(__ptr, __builtin_mul_overflow(__nmemb, __size, &total) ? SIZE_MAX : total);
}

void *aligned_alloc(size_t __alignment, size_t __size)
{
    return fails(__size, CALLER) ? NULL : BENEATH(memalign)(__alignment, __size);
}

/* Without memory it sorts another way, which may put equal items in another order. */
void __wrap_qsort(void *items, size_t count, size_t size, comparison_fn_t compare)
{
    is_spared = true;
    __real_qsort(items, count, size, compare);
    is_spared = false;
}

/* AddressSanitizer calls this as each thread starts, and dies if it fails. */
UNCHECKED int __wrap_pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_spared = true;
    int result = __real_pthread_getattr_np(thread, attributes);
    is_spared = false;
    return result;
}

/* It fails as a whole: glibc 2.36 can write a byte past its buffer when its last resizing fails. */
int __wrap_vasprintf(char **text, const char *format, va_list arguments)
{
    if (fails(0, CALLER))
        return -1;
    bool was_spared = is_spared;
    is_spared = true;
    int length = __real_vasprintf(text, format, arguments);
    is_spared = was_spared;
    return length;
}

int __wrap_asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = __wrap_vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

static struct cp_memory source_memory, snapshot_memory;

/* What a snapshot reads ahead from its source is not listed. */
static cp_status read_and_list(const struct cp_memory *real, struct cp_memory *memory,
                               uint64_t address, void *buffer, size_t size, size_t *done)
{
    bool was_reading = is_reading;
    is_reading = true;
    cp_status status = real->read(memory, address, buffer, size, done);
    is_reading = was_reading;
    for (uint64_t page = cp_align_down(address, PAGE); page_list && *done && page < address + *done;
         page += PAGE) {
        if (!count_visit(page / PAGE))
            fprintf(page_list, "%" PRIu64 "\n", page);
    }
    if (read_list && !was_reading && *done)
        list_call(read_list, READ_DEPTH, READS_OF_SITE, address, *done);
    return status;
}

static cp_status read_source(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    return read_and_list(&source_memory, memory, address, buffer, size, done);
}

static cp_status read_snapshot(struct cp_memory *memory, uint64_t address, void *buffer,
                               size_t size, size_t *done)
{
    return read_and_list(&snapshot_memory, memory, address, buffer, size, done);
}

cp_status __wrap_cp_source_open_core(const char *path, const char *sysroot,
                                     struct cp_source **source, struct clrpeek_error *error)
{
    cp_status status = __real_cp_source_open_core(path, sysroot, source, error);
    if (!status && (read_list || page_list)) {
        source_memory = (*source)->memory;
        (*source)->memory.read = read_source;
    }
    return status;
}

cp_status __wrap_cp_snapshot_take_watched(struct cp_source *source, const struct cp_watch *watch,
                                          struct cp_snapshot **snapshot,
                                          struct clrpeek_error *error)
{
    cp_status status = __real_cp_snapshot_take_watched(source, watch, snapshot, error);
    if (!status && read_list) {
        snapshot_memory = (*snapshot)->memory;
        (*snapshot)->memory.read = read_snapshot;
    }
    return status;
}

static FILE *open_list(const char *variable)
{
    const char *path = getenv(variable);
    return path ? fopen(path, "we") : NULL;
}

int __wrap_main(int argc, char **argv)
{
    const char *failure = getenv("FAULTY_FAIL");
    if (failure) {
        char *end;
        first_failure = strtoull(failure, &end, 10);
        last_failure = *end == '+' ? UINT64_MAX : first_failure;
    }
    allocation_list = open_list("FAULTY_ALLOCATIONS");
    read_list = open_list("FAULTY_READS");
    page_list = open_list("FAULTY_PAGES");
    skims = !getenv("CLRPEEK_THOROUGH");
    started = true;
    int code = __real_main(argc, argv);
    started = false;
    return code;
}

/* NOLINTEND(bugprone-reserved-identifier) */
