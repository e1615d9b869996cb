#include "library/process.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

#include "arch/host.h"
#include "library/own_memory.h"
#include "mono/unwind/aot.h"
#include "mono/unwind/jit_info.h"
#include "mono/unwind/program.h"
#include "shared/mono_api.h"

enum {
    DOMAIN_MAX = 1024,
    STARTS_PER_READ = 256,
};

struct cp_process cp_process;

/* By id. Mono's own list needs a lock. */
static _Atomic(MonoDomain *) domains[DOMAIN_MAX];

static void add_domain(MonoDomain *domain, CP_UNUSED void *context)
{
    uint32_t id = (uint32_t)mono_domain_get_id(domain);
    if (id < DOMAIN_MAX)
        domains[id] = domain;
}

static void on_domain_loaded(CP_UNUSED MonoProfiler *profiler, MonoDomain *domain)
{
    add_domain(domain, NULL);
}

static void on_domain_unloading(CP_UNUSED MonoProfiler *profiler, MonoDomain *domain)
{
    uint32_t id = (uint32_t)mono_domain_get_id(domain);
    if (id < DOMAIN_MAX)
        domains[id] = NULL;
}

static bool points_at_programs(struct cp_memory *memory, uint64_t variable)
{
    struct cp_layout_reader reader = layout_reader(&cp_process.layout, memory);
    uint64_t array = layout_pointer(&reader, variable);
    return array && array % CP_POINTER_SIZE == 0 &&
           cp_mono_is_program_array(CP_HOST_CPU, reader, array);
}

static int search_image(struct dl_phdr_info *image, CP_UNUSED size_t size, void *memory)
{
    for (size_t i = 0; i < image->dlpi_phnum && !cp_process.programs; i++) {
        const Elf64_Phdr *segment = &image->dlpi_phdr[i];
        uint64_t start = image->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type != PT_LOAD || !cp_range_contains(cp_process.runtime, start))
            continue;
        /* It has no initial value, so it lies past the file's part of the segment. */
        for (uint64_t at = cp_align_up(start + segment->p_filesz, CP_POINTER_SIZE);
             at < end && !cp_process.programs; at += CP_POINTER_SIZE)
            cp_process.programs = points_at_programs(memory, at) ? at : 0;
    }
    return cp_process.programs != 0;
}

cp_status cp_process_study(struct clrpeek_error *error)
{
    CP_AUTO_MONO_FREE char *version = mono_get_runtime_build_info();
    cp_status status = cp_mono_layout_build(version, CP_HOST_CPU->name, &cp_process.layout, error);
    if (status)
        return status;
    struct dl_find_object image;
    if (_dl_find_object(mono_threads_attach_coop, &image) == 0)
        cp_process.runtime =
            (struct cp_range){(uintptr_t)image.dlfo_map_start, (uintptr_t)image.dlfo_map_end};
    struct cp_own_memory own;
    cp_own_memory_init(&own);
    dl_iterate_phdr(search_image, &own.memory);

    MonoProfilerHandle events = mono_profiler_create(NULL);
    mono_profiler_set_domain_loaded_callback(events, on_domain_loaded);
    mono_profiler_set_domain_unloading_callback(events, on_domain_unloading);
    mono_domain_foreach(add_domain, NULL);
    return CLRPEEK_OK;
}

struct aot_methods {
    uint64_t module, starts;
    uint32_t count;
};

struct aot_match {
    uint32_t index;
    uint64_t start; /* 0 if nothing matched */
    uint64_t next;  /* the start of the method after it, if all were looked at; else 0 */
};

/* Nearly all methods lie in the order of their indexes. One that was not compiled has all bits
 * set. */
static struct aot_match bisect(struct cp_layout_reader *reader, struct aot_methods methods,
                               uint64_t address)
{
    struct aot_match best = {0};
    for (uint32_t low = 0, high = methods.count; low < high;) {
        uint32_t middle = low + (high - low) / 2, next = middle;
        uint64_t start = UINT64_MAX;
        while (next < high && start == UINT64_MAX)
            start = layout_pointer_at(reader, methods.starts, next++);
        if (start <= address) {
            best = (struct aot_match){next - 1, start, 0};
            low = next;
        } else {
            high = middle;
        }
    }
    return best;
}

static struct aot_match scan(struct cp_layout_reader *reader, struct aot_methods methods,
                             uint64_t address)
{
    struct aot_match best = {.next = UINT64_MAX};
    uint64_t starts[STARTS_PER_READ];
    for (uint32_t first = 0; first < methods.count && layout_ok(reader); first += STARTS_PER_READ) {
        size_t count = cp_min(methods.count - first, STARTS_PER_READ);
        cp_read_bytes(&reader->bytes, methods.starts + first * sizeof(*starts), starts,
                      count * sizeof(*starts));
        for (uint32_t i = 0; i < count; i++) {
            if (starts[i] > address)
                best.next = cp_min(best.next, starts[i]);
            else if (best.start < starts[i])
                best = (struct aot_match){first + i, starts[i], best.next};
        }
    }
    return best;
}

static struct cp_mono_code find_precompiled(struct cp_layout_reader *reader, uint64_t address)
{
    uint64_t root = (uintptr_t)mono_get_root_domain();
    uint64_t entry =
        cp_mono_jit_info_find(reader, layout_read(reader, root, MONO_Domain_AotModules), address);
    if (!entry)
        return (struct cp_mono_code){0};
    uint64_t image = layout_read(reader, entry, MONO_JitInfo_Owner);
    uint64_t module = layout_read(reader, image, MONO_Image_AotModule);
    struct aot_methods methods = {
        module, layout_read(reader, module, MONO_AotModule_Methods),
        (uint32_t)layout_read(reader, module, MONO_AotModule_MethodCount)};
    for (int pass = 0; pass < 2; pass++) {
        struct aot_match match = (pass ? scan : bisect)(reader, methods, address);
        if (!match.start)
            continue;
        struct cp_mono_code code = cp_mono_aot_read(reader, module, match.index, match.start);
        code.owner = image;
        code.domain = root;
        if (!cp_range_size(code.range) && match.next)
            code.range.end = cp_min(match.next, cp_mono_jit_info_range(reader, entry).end);
        if (cp_range_contains(code.range, address))
            return code;
    }
    return (struct cp_mono_code){.kind = MONO_CODE_STUB};
}

static struct cp_mono_code find_compiled(struct cp_layout_reader *reader, uint64_t domain,
                                         uint64_t address)
{
    uint64_t table = layout_read(reader, domain, MONO_Domain_JitInfoTable);
    uint64_t record = cp_mono_jit_info_find(reader, table, address);
    if (!record)
        return (struct cp_mono_code){0};
    struct cp_mono_code code =
        cp_mono_jit_info_read(reader, record, layout_pointer(reader, cp_process.programs));
    code.domain = domain;
    return code;
}

struct cp_mono_code cp_process_find_code(struct cp_memory *memory, uint64_t address)
{
    struct dl_find_object image;
    bool is_in_file = _dl_find_object(cp_own_pointer(address), &image) == 0;
    for (size_t id = 0; id < (is_in_file ? 1 : DOMAIN_MAX); id++) {
        uint64_t domain = (uintptr_t)domains[id];
        if (!domain)
            continue;
        struct cp_layout_reader reader = layout_reader(&cp_process.layout, memory);
        struct cp_mono_code code = is_in_file ? find_precompiled(&reader, address)
                                              : find_compiled(&reader, domain, address);
        if (code.kind && layout_ok(&reader))
            return code;
    }
    return (struct cp_mono_code){.kind = is_in_file ? MONO_CODE_NONE : MONO_CODE_STUB};
}
