#include "mono/identify.h"

#include <stdio.h>

#include "mono/globals.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/program.h"

enum {
    TRIED_SLOT_MAX = 4096,
    LIVE_LOOKS = 8,
};

static const char BUILD_INFO[] = "mono_get_runtime_build_info";

struct version_search {
    struct cp_memory *memory;
    struct cp_runtime_identity *identity;
};

static bool take_version(void *context, uint64_t address)
{
    struct version_search *search = context;
    struct cp_reader reader = cp_reader_over(search->memory);
    char text[sizeof(search->identity->version)];
    cp_read_string(&reader, address, text, sizeof(text));
    char *end;
    unsigned major = (unsigned)strtoul(text, &end, 10);
    if (!major || *end != '.' || text[strspn(text, "0123456789.")] != '\0')
        return false;
    search->identity->major_version = major;
    snprintf(search->identity->version, sizeof(text), "%s", text);
    return true;
}

bool cp_mono_probe(struct cp_source *source, struct cp_runtime_identity *identity)
{
    struct cp_range function;
    if (!cp_elf_image_export(source, &identity->image, BUILD_INFO, &function))
        return false;
    struct cp_decoder *decoder;
    if (cp_decoder_open(&decoder, NULL) == CLRPEEK_OK) {
        struct version_search version = {&source->memory, identity};
        struct cp_mono_operand_search search = {
            source->cpu, decoder, &source->memory, &identity->image, take_version, &version, 0};
        cp_mono_find_operand(&search, function, 0);
        cp_decoder_close(decoder);
    }
    return true;
}

static bool is_variable(void *context, uint64_t address)
{
    return cp_range_contains(mono_data_range(context), address);
}

/* A process is not stopped while it is opened. So between our reading a pointer and following it,
 * Mono may replace a table or end a thread and free the old record. One look that fails therefore
 * proves nothing. */
static unsigned count_looks(const struct cp_mono *mono)
{
    return mono->runtime.source->live ? LIVE_LOOKS : 1;
}

/* The root domain has id 0, and its table of compiled code points back at it. */
static bool has_known_layout(const struct cp_mono *mono, struct cp_layout_reader *reader)
{
    uint64_t table = layout_read(reader, mono->root_domain, MONO_Domain_JitInfoTable);
    return layout_read(reader, table, MONO_JitInfoTable_Domain) == mono->root_domain &&
           layout_read(reader, mono->root_domain, MONO_Domain_Id) == 0;
}

static bool is_domain_list(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
    struct cp_layout_reader reader = mono_reader(mono);
    return is_variable(mono, address) &&
           layout_pointer(&reader, layout_pointer(&reader, address)) == mono->root_domain;
}

/* The list grows by doubling, from two slots. */
static bool is_domain_list_size(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
    struct cp_layout_reader reader = mono_reader(mono);
    uint16_t size = cp_read_u16(&reader.bytes, address);
    return is_variable(mono, address) && size >= 2 && (size & (size - 1)) == 0;
}

/* Its keys are pthread_t values, and its records have the bounds of their stacks. */
static bool is_thread_list(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
    struct cp_layout_reader reader = mono_reader(mono);
    if (!is_variable(mono, address))
        return false;
    uint64_t first = layout_read(&reader, address, MONO_LinkedListSet_Head);
    uint64_t key = layout_read(&reader, first, MONO_ThreadInfo_Key);
    uint64_t self = layout_pointer(&reader, key);
    uint64_t limit = layout_read(&reader, first, MONO_ThreadInfo_StackLimit);
    uint64_t end = layout_read(&reader, first, MONO_ThreadInfo_StackEnd);
    if (!layout_ok(&reader) || limit >= end)
        return false;
    if (cp_mono_cpu_of(mono->runtime.source->cpu)->pthread_points_at_itself)
        return self == key;
    return limit && limit % CP_SMALLEST_PAGE == 0 && key % CP_POINTER_SIZE == 0 &&
           !is_variable(mono, key) && !is_variable(mono, limit);
}

/* It maps each pthread_t to an object that holds the same. */
static bool is_thread_table(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
    struct cp_layout_reader reader = mono_reader(mono);
    if (!is_variable(mono, address))
        return false;
    uint64_t table = layout_pointer(&reader, address);
    uint64_t keys = layout_read(&reader, table, MONO_GHashTable_Keys);
    uint64_t values = layout_read(&reader, table, MONO_GHashTable_Values);
    uint64_t size = cp_min(layout_read(&reader, table, MONO_GHashTable_Size), TRIED_SLOT_MAX);
    for (uint64_t i = 0; i < size && layout_ok(&reader); i++) {
        uint64_t key = layout_pointer_at(&reader, keys, i);
        if (key)
            return layout_read(&reader, layout_pointer_at(&reader, values, i),
                               MONO_InternalThread_Tid) == key;
    }
    return false;
}

static bool is_program_array(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t array = layout_pointer(&reader, address);
    /* The array moves as it grows, perhaps to memory that is newer than our list of mappings. */
    const struct cp_source *source = mono->runtime.source;
    const struct cp_region *region = cp_source_find_region(source, array);
    bool may_be_new = source->live && array && (!region || !(region->flags & CP_REGION_READ));
    return (may_be_new || cp_mono_is_writable(mono, array)) &&
           cp_mono_is_program_array(source->cpu, reader, array);
}

/* Compilers put the array's capacity, a power of two, and its length just before it. */
static bool follows_capacity(struct cp_span data)
{
    struct cp_cursor cursor = cp_cursor_at(data, data.size - 2 * sizeof(uint64_t));
    uint32_t capacity = cp_cursor_u32(&cursor), length = cp_cursor_u32(&cursor);
    return length >= 2 && length <= capacity && (capacity & (capacity - 1)) == 0;
}

static bool uses_interpreter(const struct cp_mono *mono)
{
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_range symbol;
    return cp_elf_image_export(mono->runtime.source, &mono->runtime.identity.image,
                               "mono_use_interpreter", &symbol) &&
           cp_read_u32(&reader.bytes, symbol.start);
}

static uint64_t find(struct cp_mono *mono, const char *symbol, const char *accessor,
                     cp_mono_address_test *test)
{
    const struct cp_mono_clues clues = {symbol, accessor, .depth = 1, .test = test,
                                        .context = mono};
    uint64_t address = 0;
    for (unsigned looks = count_looks(mono); looks && !address; looks--)
        address = cp_mono_find_global(mono, &clues);
    return address;
}

static cp_status refuse_build(const struct cp_mono *mono, const char *reason,
                              struct clrpeek_error *error)
{
    const struct cp_runtime_identity *identity = &mono->runtime.identity;
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "this build of Mono %s (%s) is not one that clrpeek knows%s: %s",
                   identity->version, identity->image.path,
                   mono->runtime.source->live ? "" : ", or the core is damaged", reason);
}

static cp_status refuse_without_version(const struct cp_mono *mono, struct clrpeek_error *error)
{
    const struct cp_elf_image *image = &mono->runtime.identity.image;
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_range function;
    if (cp_elf_image_export(mono->runtime.source, image, BUILD_INFO, &function))
        cp_read_u8(&reader.bytes, function.start);
    struct cp_source *source = mono->runtime.source;
    const struct cp_region *region = cp_source_find_region(source, image->range.start);
    if (!layout_ok(&reader) && !source->live && region) {
        cp_status status = cp_source_require_runtime(source, region, error);
        return status ? status : layout_check(&reader, "Mono's code", error);
    }
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "unknown version of Mono: %s does not say which it is", image->path);
}

static cp_status find_root_domain(struct cp_mono *mono, struct clrpeek_error *error)
{
    uint64_t variable = find(mono, "mono_root_domain", "mono_get_root_domain", is_variable);
    if (!variable)
        return refuse_build(mono, "its root domain was not found", error);
    struct cp_layout_reader reader = mono_reader(mono);
    mono->root_domain = layout_pointer(&reader, variable);
    if (layout_ok(&reader) && !mono->root_domain)
        return cp_fail(error, CLRPEEK_CHANGED, "Mono is loaded, but is not running");
    const struct cp_layout_reader before = reader;
    for (unsigned looks = count_looks(mono); looks; looks--) {
        reader = before;
        if (has_known_layout(mono, &reader))
            return CLRPEEK_OK;
    }
    cp_status status = reader.bytes.status;
    if (status == CLRPEEK_NOT_DUMPED || status == CLRPEEK_TRUNCATED)
        return layout_check(&reader, "Mono's root domain", error);
    return refuse_build(mono, "its root domain has another layout", error);
}

cp_status cp_mono_identify(struct cp_mono *mono, struct clrpeek_error *error)
{
    const struct cp_runtime_identity *identity = &mono->runtime.identity;
    cp_status status = cp_decoder_open(&mono->decoder, error);
    if (!status && !identity->major_version)
        status = refuse_without_version(mono, error);
    if (!status)
        status = cp_mono_layout_build(identity->version, mono->runtime.source->cpu->name,
                                      &mono->layout, error);
    if (!status)
        status = find_root_domain(mono, error);
    if (status)
        return status;

    struct cp_range symbol;
    mono->is_boehm =
        cp_elf_image_export(mono->runtime.source, &identity->image, "GC_malloc", &symbol);
    /* What is missing from here on leaves the answers partial. */
    mono->domain_list = find(mono, "appdomains_list", "mono_domain_get_by_id", is_domain_list);
    mono->domain_list_size = cp_mono_find_global(
        mono, &(struct cp_mono_clues){"appdomain_list_size", "mono_domain_get_by_id",
                                      .test = is_domain_list_size, .context = mono,
                                      .width = sizeof(uint16_t)});
    mono->thread_list = find(mono, "thread_list", "mono_thread_info_attach", is_thread_list);
    mono->thread_table = find(mono, "threads", "mono_thread_manage", is_thread_table);
    mono->unwind_programs = cp_mono_find_global(
        mono, &(struct cp_mono_clues){"cached_info", .by_shape = true, .test = is_program_array,
                                      .context = mono, .is_likely = follows_capacity});
    mono->interprets = uses_interpreter(mono);
    /* The main thread is listed before the first method is compiled. */
    bool has_started = mono->unwind_programs || (mono->interprets && mono->thread_table);
    if (mono->runtime.source->live && !has_started)
        return cp_fail(error, CLRPEEK_CHANGED,
                       "Mono has not finished starting, or is a build that clrpeek does not know");
    return CLRPEEK_OK;
}
