#include "coreclr/code.h"
#include "coreclr/gcrefmap.h"
#include "coreclr/ready_to_run.h"
#include "coreclr/stack_roots/arguments.h"
#include "coreclr/stack_roots/loaders.h"

/* Enough for the index of an import section, the 1,024 maps of a stride, and all before them. */
enum {
    FIRST_WINDOW = 4 * 1024,
    WINDOW_MAX = 16 * 1024 * 1024,
    IMPORT_SECTION_MAX = 1024,
};

struct mapped_arguments {
    struct cp_clr_scan *scan;
    uint64_t first;
    bool instantiation_only;
};

static void report_position(void *context, uint32_t position, enum cp_gcrefmap_kind kind)
{
    const struct mapped_arguments *arguments = context;
    struct cp_clr_scan *scan = arguments->scan;
    struct cp_layout_reader reader = clr_reader(scan->clr);
    uint64_t slot = arguments->first + (uint64_t)position * CP_POINTER_SIZE;
    if (kind == CP_GCREFMAP_METHOD_DESC)
        cp_clr_report_method_loader(scan, layout_pointer(&reader, slot));
    else if (kind == CP_GCREFMAP_METHOD_TABLE)
        cp_clr_report_type_loader(scan, layout_pointer(&reader, slot));
    else if (kind == CP_GCREFMAP_VARARG_COOKIE) /* the runtime has no varargs on Linux */
        layout_reject(&reader, slot);
    else if (!arguments->instantiation_only)
        cp_clr_report_slot(scan, slot, kind == CP_GCREFMAP_INTERIOR ? CLRPEEK_ROOT_INTERIOR : 0);
    cp_clr_scan_check(scan, &reader, "an argument");
}

/* With `index`, `address` is that of an import section's maps; else that of one map. */
static void report_map(struct mapped_arguments *arguments, uint64_t address, const uint32_t *index)
{
    struct clrpeek_error error;
    cp_status status = CLRPEEK_TRUNCATED;
    for (size_t size = FIRST_WINDOW; status == CLRPEEK_TRUNCATED && size <= WINDOW_MAX; size *= 4) {
        struct cp_layout_reader reader = clr_reader(arguments->scan->clr);
        uint8_t *buffer = cp_allocated(malloc(size));
        if (!buffer)
            return;
        struct cp_span map = cp_read_some(&reader.bytes, address, buffer, size);
        status = layout_check(&reader, "the map of a call's arguments", &error);
        if (!status && index)
            status = cp_gcrefmap_find(map, *index, &map, &error);
        if (!status)
            status = cp_gcrefmap_decode(map, report_position, arguments, &error);
        free(buffer);
    }
    if (status)
        cp_clr_scan_gap(arguments->scan, &error);
}

/* The frame caches the map only once a collection has asked for it. */
bool cp_clr_report_by_import(struct cp_clr_scan *scan, uint64_t block, uint64_t cell)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    uint64_t module = cp_clr_ready_to_run_module_at(&reader, cell);
    const struct cp_clr_code *image;
    if (!module || cp_clr_code_find(scan->clr, cell, &image, NULL) != CLRPEEK_OK)
        return false;

    uint64_t info = layout_read(&reader, layout_read(&reader, module, CLR_Module_ReadyToRunInfo),
                                CLR_ReadyToRunInfo_CompositeInfo);
    struct cp_range table =
        cp_clr_ready_to_run_section(&reader, info, image->base, CLR_SECTION_IMPORTS);
    uint64_t size = cp_max(layout_value(&reader, CLR_SIZEOF_ImportSection), 1);
    uint64_t count = cp_min(cp_range_size(table) / size, IMPORT_SECTION_MAX);
    for (uint64_t section = table.start; count-- && layout_ok(&reader); section += size) {
        uint64_t offset =
            cell - image->base - layout_read(&reader, section, CLR_ImportSection_VirtualAddress);
        uint64_t entry_size = layout_read(&reader, section, CLR_ImportSection_EntrySize);
        uint64_t maps = layout_read(&reader, section, CLR_ImportSection_AuxiliaryData);
        if (offset < layout_read(&reader, section, CLR_ImportSection_Size) && entry_size && maps) {
            uint32_t index = (uint32_t)(offset / entry_size);
            uint64_t first = layout_address(&reader, block, CLR_TransitionBlock_FirstGCRefMapSlot);
            if (cp_clr_scan_check(scan, &reader, "the arguments of a call"))
                report_map(&(struct mapped_arguments){scan, first, false}, image->base + maps,
                           &index);
            return true;
        }
    }
    return false;
}

void cp_clr_report_tail_call(struct cp_clr_scan *scan)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    uint64_t buffer = layout_read(&reader, scan->thread->address, CLR_Thread_TailCallArgBuffer);
    if (buffer) {
        uint64_t state = layout_read(&reader, buffer, CLR_TailCallArgBuffer_State);
        uint64_t map = layout_read(&reader, buffer, CLR_TailCallArgBuffer_GCRefMap);
        struct mapped_arguments arguments = {
            scan, layout_address(&reader, buffer, CLR_TailCallArgBuffer_Arguments),
            state == layout_value(&reader, CLR_TailCallHoldsInstantiation)};
        if (map && (arguments.instantiation_only ||
                    state == layout_value(&reader, CLR_TailCallHoldsArguments)))
            report_map(&arguments, map, NULL);
    }
    cp_clr_scan_check(scan, &reader, "the arguments of a tail call");
}
