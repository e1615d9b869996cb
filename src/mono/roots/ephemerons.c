/* The entries of each ConditionalWeakTable. Their arrays' descriptors show no references; SGen
 * keeps a list of the arrays instead. */
#include "base/holes.h"
#include "mono/globals.h"
#include "mono/heap/vtables.h"
#include "mono/roots/roots.h"

enum {
    ARRAY_MAX = 100 * 1000 * 1000
};

static bool is_vtable_of_arrays(struct cp_layout_reader *reader, uint64_t vtable)
{
    static const char wanted[] = "Ephemeron[]";
    uint64_t klass = layout_read(reader, vtable, MONO_VTable_Class);
    char name[sizeof(wanted) + 1];
    cp_read_string(&reader->bytes, layout_read(reader, klass, MONO_Class_Name), name, sizeof(name));
    return strcmp(name, wanted) == 0;
}

static bool is_ephemeron_array(const struct cp_mono_root_walk *walk, uint64_t array)
{
    if (!cp_heap_range_at(walk->heap, array))
        return false;
    struct cp_layout_reader reader = mono_reader(walk->mono);
    return is_vtable_of_arrays(&reader,
                               cp_align_down(layout_pointer(&reader, array), CP_OBJECT_ALIGNMENT));
}

static cp_status stop_at_arrays(void *mono, CP_UNUSED uint64_t slot, uint64_t vtable)
{
    struct cp_layout_reader reader = mono_reader(mono);
    return is_vtable_of_arrays(&reader, vtable) ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

/* Without a list of files, a file's untouched mapping passes for missing memory, and some variables
 * always lead to one. But there is no list to miss if no such array was ever made. */
static bool may_hide_list(struct cp_mono *mono)
{
    return !mono->runtime.source->lacks_file_list ||
           cp_mono_vtables_visit(mono, stop_at_arrays, mono) == CLRPEEK_CANCELLED;
}

static bool is_link(const struct cp_mono_root_walk *walk, uint64_t link, uint64_t *hole)
{
    CP_DEFER_HOLES(hole);
    struct cp_layout_reader reader = mono_reader(walk->mono);
    return is_ephemeron_array(walk, layout_read(&reader, link, MONO_EphemeronLink_Array));
}

struct list_search {
    const struct cp_mono_root_walk *walk;
    uint64_t hole; /* one that may hide the list */
};

static cp_status test_as_list(void *context, uint64_t variable, uint64_t link)
{
    struct list_search *search = context;
    const struct cp_mono_root_walk *walk = search->walk;
    /* Links come from SGen's own allocator, which maps its memory. */
    const struct cp_region *region = cp_source_find_region(walk->mono->runtime.source, link);
    if (!region || region->path || link % CP_POINTER_SIZE || cp_heap_range_at(walk->heap, link))
        return CLRPEEK_OK;
    if (!is_link(walk, link, &search->hole))
        return CLRPEEK_OK;
    walk->collector->ephemerons = variable;
    return CLRPEEK_CANCELLED;
}

static bool is_variable(void *context, uint64_t address)
{
    return cp_range_contains(mono_data_range(context), address);
}

/* No exported function leads to it, so without a symbol it can be found only when it has an entry.
 */
static uint64_t find_list(struct cp_mono_root_walk *walk)
{
    struct cp_mono *mono = walk->mono;
    struct cp_mono_collector *collector = walk->collector;
    if (!collector->ephemerons)
        collector->ephemerons = cp_mono_find_global(
            mono, &(struct cp_mono_clues){"ephemeron_list", .test = is_variable, .context = mono});
    if (!collector->ephemerons) {
        struct cp_layout_reader reader = mono_reader(mono);
        const struct cp_elf_image *image = &mono->runtime.identity.image;
        uint64_t start = cp_align_up(image->data.end, CP_POINTER_SIZE);
        uint64_t count =
            start < image->range.end ? (image->range.end - start) / CP_POINTER_SIZE : 0;
        struct list_search search = {walk, 0};
        if (cp_mono_words_visit(&reader, start, count, test_as_list, &search) == CLRPEEK_OK) {
            mono_check(mono, &reader, CP_ROOTS_MISSING, "the runtime's variables");
            if (search.hole && may_hide_list(mono))
                cp_hole_met(search.hole);
        }
    }
    return collector->ephemerons;
}

static cp_status visit_array(struct cp_mono_root_walk *walk, uint64_t array)
{
    struct cp_layout_reader reader = mono_reader(walk->mono);
    struct cp_heap_object object = {0};
    if (!is_ephemeron_array(walk, array) || cp_heap_find_object(walk->heap, array, &object, NULL))
        layout_reject(&reader, array);
    uint64_t vtable = cp_align_down(layout_pointer(&reader, array), CP_OBJECT_ALIGNMENT);
    uint64_t domain = layout_read(&reader, vtable, MONO_VTable_Domain);
    uint64_t tombstone = layout_read(&reader, domain, MONO_Domain_EphemeronTombstone);
    uint64_t size = layout_value(&reader, MONO_SIZEOF_Ephemeron);

    cp_status status = CLRPEEK_OK;
    walk->like.holder = array;
    for (uint64_t entry = layout_address(&reader, array, MONO_Array_Elements);
         entry + size <= object.address + object.size && !status && layout_ok(&reader);
         entry += size) {
        uint64_t key = layout_read(&reader, entry, MONO_Ephemeron_Key);
        walk->like.dependent = layout_read(&reader, entry, MONO_Ephemeron_Value);
        if (key != tombstone)
            status =
                cp_mono_report_root(walk, layout_address(&reader, entry, MONO_Ephemeron_Key), key);
    }
    mono_check(walk->mono, &reader, CP_ROOTS_MISSING, "an array of ephemerons");
    return status;
}

static cp_status list_holder(struct cp_mono_root_walk *walk, uint64_t array)
{
    struct cp_layout_reader reader = mono_reader(walk->mono);
    const struct cp_heap_range *home = cp_heap_range_at(walk->heap, array);
    uint64_t end = layout_address(&reader, array, MONO_Array_Elements) +
                   layout_read(&reader, array, MONO_Array_Length) *
                       layout_value(&reader, MONO_SIZEOF_Ephemeron);
    return !home || cp_range_set_add(walk->holders,
                                     (struct cp_range){array, cp_min(end, home->range.end)})
               ? CLRPEEK_OK
               : CLRPEEK_NO_MEMORY;
}

cp_status cp_mono_visit_ephemerons(struct cp_mono_root_walk *walk)
{
    uint64_t list = find_list(walk);
    if (!list)
        return CLRPEEK_OK;
    walk->like = (struct cp_root){
        .kind = CLRPEEK_ROOT_HANDLE, .flags = CLRPEEK_ROOT_DEPENDENT, .handle_kind = "dependent"};
    struct cp_layout_reader reader = mono_reader(walk->mono);
    struct cp_list_guard guard = {0};
    cp_status status = CLRPEEK_OK;
    for (uint64_t link = layout_pointer(&reader, list);
         !status && layout_list_continues(&reader, &guard, link, ARRAY_MAX);
         link = layout_read(&reader, link, MONO_EphemeronLink_Next)) {
        uint64_t array = layout_read(&reader, link, MONO_EphemeronLink_Array);
        status = walk->only_reads ? list_holder(walk, array) : visit_array(walk, array);
    }
    mono_check(walk->mono, &reader, CP_ROOTS_MISSING, "the list of ephemerons");
    return status;
}
