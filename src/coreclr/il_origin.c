#include "coreclr/il_origin.h"

#include "coreclr/code_versions.h"
#include "coreclr/debug_info.h"
#include "coreclr/modules.h"
#include "format/il.h"

enum {
    MAP_MAX = 16 * 1024 * 1024, /* entries */
    COMPARED_AT_ONCE = 256,     /* bytes */
};

static const char EDITED[] = "hot reload changed the method";
static const char UNMAPPED[] = "a profiler rewrote the method and gave no map of its IL";
static const char OWN_LOCALS[] = "a profiler gave the method other locals";
static const char UNREADABLE[] = "whether the method's IL was replaced cannot be read";

static struct cp_clr_il_origin unknown_origin(const char *problem)
{
    return (struct cp_clr_il_origin){.line_problem = problem, .locals_problem = problem};
}

/* Empty if the file cannot be had. */
static struct cp_il_body body_in_file(struct cp_clr *clr, const struct cp_clr_method *method)
{
    const struct cp_clr_module *module = cp_clr_module_get(clr, method->type->module);
    if (!module->image)
        return (struct cp_il_body){0};
    return cp_il_body(cp_assembly_image(module->image->assembly), module->metadata, method->token);
}

/* The body that SetILFunctionBody or hot reload gave the method last, or 0. */
static uint64_t dynamic_il(struct cp_layout_reader *reader, uint64_t module, uint32_t token)
{
    uint64_t entry = cp_clr_token_entry(reader, module, CLR_Module_DynamicILBlobTable,
                                        CLR_SIZEOF_DynamicILBlobEntry, token);
    return entry ? layout_read(reader, entry, CLR_DynamicILBlobEntry_IL) : 0;
}

/* ---- Hot reload: EditAndContinueModule::ApplyEditAndContinue ---- */

static uint64_t count_updates(struct cp_layout_reader *reader, uint64_t module)
{
    uint64_t flags = layout_read(reader, module, CLR_Module_Flags);
    if (!(flags & layout_value(reader, CLR_ModuleIsEditAndContinue)))
        return 0;
    return layout_read(reader, module, CLR_EditAndContinueModule_ApplyChangesCount) - 1;
}

/* An update makes a method forget its code, and nothing records which update a piece of forgotten
 * code followed. So only after a single update is such code known to be of the file's IL, unless
 * its offsets show that a profiler had been there first. */
static bool predates_edit(struct cp_clr *clr, struct cp_layout_reader *reader,
                          const struct cp_clr_method *method, const struct cp_clr_code *code)
{
    if (!code || count_updates(reader, method->type->module) != 1 ||
        !(method->flags & layout_value(reader, CLR_MethodDescHasNativeCodeSlot)) ||
        cp_clr_current_code(reader, method) == code->start)
        return false;
    return cp_il_starts_instruction(body_in_file(clr, method).code,
                                    cp_clr_greatest_il_offset(clr, code));
}

/* From .NET 11, each update of a method is a version of its IL, which its code refers to. */
static bool edits_are_versions(const struct cp_layout_reader *reader)
{
    return layout_has(reader->layout, CLR_ILCodeVersionNode_Source);
}

static bool is_edit(struct cp_layout_reader *reader, uint64_t version)
{
    return version && edits_are_versions(reader) &&
           layout_read(reader, version, CLR_ILCodeVersionNode_Source) ==
               layout_value(reader, CLR_ILVersionIsEdit);
}

static bool was_edited(struct cp_layout_reader *reader, uint64_t module, uint32_t token)
{
    if (!edits_are_versions(reader))
        return count_updates(reader, module) && dynamic_il(reader, module, token);
    uint64_t node = cp_clr_il_versions(reader, module, token);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(reader, &guard, node, CLR_VERSION_MAX);
         node = layout_read(reader, node, CLR_ILCodeVersionNode_Next)) {
        if (is_edit(reader, node))
            return true;
    }
    return false;
}

const char *cp_clr_edit_problem(struct cp_clr *clr, uint64_t module, uint32_t token)
{
    struct cp_layout_reader reader = clr_reader(clr);
    bool is_edited = was_edited(&reader, module, token);
    if (!layout_ok(&reader))
        return UNREADABLE;
    return is_edited ? EDITED : NULL;
}

/* ---- Profilers ---- */

static bool holds_same_bytes(struct cp_reader *reader, uint64_t address, struct cp_span bytes)
{
    for (size_t done = 0; done < bytes.size; done += COMPARED_AT_ONCE) {
        uint8_t part[COMPARED_AT_ONCE];
        size_t size = cp_min(bytes.size - done, sizeof(part));
        cp_read_bytes(reader, address + done, part, size);
        if (reader->status || memcmp(part, bytes.data + done, size) != 0)
            return false;
    }
    return true;
}

/* `mapping` is an InstrumentedILOffsetMapping, or 0. ReJIT also compiles the unchanged callers
 * that had inlined a method, so a body of its own does not mean other instructions. */
static struct cp_clr_il_origin origin_of_body(struct cp_layout_reader *reader,
                                              struct cp_il_body original, uint64_t body,
                                              uint64_t mapping)
{
    uint8_t start[CP_IL_HEADER_MAX];
    struct cp_il_header header;
    if (!cp_il_header_decode(cp_read_some(&reader->bytes, body, start, sizeof(start)), &header))
        layout_reject(reader, body);

    struct cp_clr_il_origin origin = {0};
    if (header.locals != original.locals)
        origin.locals_problem = OWN_LOCALS;
    if (header.code_size == original.code.size &&
        holds_same_bytes(&reader->bytes, body + header.size, original.code))
        return origin;
    if (mapping) {
        origin.map = layout_read(reader, mapping, CLR_InstrumentedILOffsetMapping_Map);
        origin.map_count = layout_read(reader, mapping, CLR_InstrumentedILOffsetMapping_Count);
    }
    if (origin.map_count > MAP_MAX)
        layout_reject(reader, mapping);
    if (!origin.map_count)
        origin.line_problem = UNMAPPED;
    return origin;
}

/* The id of the ReJIT request that led to the code, or 0. */
static uint64_t rejit_id_of(struct cp_layout_reader *reader, const struct cp_clr_code *code)
{
    struct cp_list_guard guard = {0};
    uint64_t node = cp_clr_native_versions(reader, code->method);
    while (layout_list_continues(reader, &guard, node, CLR_VERSION_MAX)) {
        if (layout_read(reader, node, CLR_NativeCodeVersionNode_NativeCode) == code->start)
            return layout_read(reader, node, CLR_NativeCodeVersionNode_ILVersionId);
        node = layout_read(reader, node, CLR_NativeCodeVersionNode_Next);
    }
    return 0;
}

/* The code's ILCodeVersionNode in the list that starts at `node`, or 0 if ReJIT had no part. */
static uint64_t il_version_of(struct cp_layout_reader *reader, const struct cp_clr_code *code,
                              uint64_t node)
{
    uint64_t id = node ? rejit_id_of(reader, code) : 0;
    if (!id)
        return 0;
    layout_require(reader, CLR_CONTRACT_ReJIT);
    struct cp_list_guard guard = {0};
    while (layout_list_continues(reader, &guard, node, CLR_VERSION_MAX)) {
        if (layout_read(reader, node, CLR_ILCodeVersionNode_VersionId) == id)
            return node;
        node = layout_read(reader, node, CLR_ILCodeVersionNode_Next);
    }
    layout_reject(reader, code->method);
    return 0;
}

static struct cp_clr_il_origin find_origin(struct cp_clr *clr, struct cp_layout_reader *reader,
                                           const struct cp_clr_method *method,
                                           const struct cp_clr_code *code)
{
    uint64_t module = method->type->module;
    uint64_t replaced = dynamic_il(reader, module, method->token);
    /* The JIT inlines no IL that came by ReJIT. */
    uint64_t versions = code ? cp_clr_il_versions(reader, module, method->token) : 0;
    if (replaced && !edits_are_versions(reader) && count_updates(reader, module)) {
        bool is_original = !versions && predates_edit(clr, reader, method, code);
        return unknown_origin(is_original ? NULL : EDITED);
    }

    uint64_t version = il_version_of(reader, code, versions);
    if (is_edit(reader, version))
        return unknown_origin(EDITED);
    uint64_t body = version ? layout_read(reader, version, CLR_ILCodeVersionNode_IL) : 0;
    if (body && body != replaced) {
        uint64_t mapping = layout_address(reader, version, CLR_ILCodeVersionNode_InstrumentedILMap);
        return origin_of_body(reader, body_in_file(clr, method), body, mapping);
    }
    if (!replaced)
        return (struct cp_clr_il_origin){0};
    uint64_t entry = cp_clr_token_entry(reader, module, CLR_Module_ILOffsetMappingTable,
                                        CLR_SIZEOF_ILOffsetMappingEntry, method->token);
    uint64_t mapping = entry ? layout_address(reader, entry, CLR_ILOffsetMappingEntry_Mapping) : 0;
    return origin_of_body(reader, body_in_file(clr, method), replaced, mapping);
}

struct cp_clr_il_origin cp_clr_il_origin_of(struct cp_clr *clr, const struct cp_clr_method *method,
                                            const struct cp_clr_code *code)
{
    /* Reflection.Emit files a method's only IL where a profiler would put its own. */
    if ((code && code->kind == CLR_CODE_READY_TO_RUN) ||
        cp_clr_module_get(clr, method->type->module)->is_emitted)
        return (struct cp_clr_il_origin){0};
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_il_origin origin = find_origin(clr, &reader, method, code);
    bool is_read = clr_check(clr, &reader, CP_LINES_MISSING, "the versions of a method's IL");
    return is_read ? origin : unknown_origin(UNREADABLE);
}

/* The entries are in order, and each holds up to the next. What lies before the first is a
 * prologue, which counts as the start of the method. */
uint32_t cp_clr_il_offset_in_file(struct cp_clr *clr, struct cp_clr_il_origin *origin,
                                  uint32_t offset)
{
    if (origin->line_problem || offset == CLRPEEK_NO_OFFSET)
        return CLRPEEK_NO_OFFSET;
    if (!origin->map_count)
        return offset;

    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t entry_size = layout_value(&reader, CLR_SIZEOF_COR_IL_MAP);
    uint32_t found = 0;
    for (uint64_t low = 0, high = origin->map_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t entry = origin->map + middle * entry_size;
        if (layout_read(&reader, entry, CLR_COR_IL_MAP_NewOffset) <= offset) {
            found = (uint32_t)layout_read(&reader, entry, CLR_COR_IL_MAP_OldOffset);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (layout_ok(&reader))
        return found;
    origin->line_problem = "a profiler rewrote the method, and its map of the IL cannot be read";
    return CLRPEEK_NO_OFFSET;
}
