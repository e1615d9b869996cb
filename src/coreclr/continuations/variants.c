#include "coreclr/continuations/variants.h"

#include "base/compare.h"
#include "coreclr/continuations/awaits.h"
#include "coreclr/continuations/saved.h"
#include "coreclr/debug_info.h"
#include "coreclr/heap/parts.h"
#include "coreclr/il_origin.h"
#include "coreclr/modules.h"
#include "coreclr/values/declarations.h"
#include "runtime/continuations.h"

enum {
    UNNAMED_MAX = 64 * 1024, /* references in one continuation */
};

/* Stands for every ResumeInfo that leads to no method. None is at an odd address. */
static const uint64_t ASTRAY = 1;

/* No handle is odd. */
static uint64_t variant_id(uint64_t handle, uint64_t resume_info)
{
    const uint64_t pair[] = {handle, resume_info};
    return cp_hash_bytes(pair, sizeof(pair)) | 1;
}

/* Fills in `suspended_at` and `method`. CLRPEEK_CORRUPT means that it is surely damaged. */
static cp_status find_await(struct cp_clr *clr, struct cp_clr_type *variant)
{
    struct cp_layout_reader reader = clr_reader(clr);
    if (variant->resume_info % CP_POINTER_SIZE)
        return CLRPEEK_CORRUPT;
    uint64_t pc = cp_clr_suspension_pc(clr, &reader, variant->resume_info);
    if (!layout_ok(&reader))
        return reader.bytes.status == CLRPEEK_UNMAPPED ? CLRPEEK_CORRUPT : CLRPEEK_NOT_FOUND;
    const struct cp_clr_code *code;
    if (cp_clr_code_find(clr, pc, &code, NULL) != CLRPEEK_OK)
        return CLRPEEK_NOT_FOUND;
    if (!clr_code_is_method(code))
        return CLRPEEK_CORRUPT;
    variant->suspended_at = pc;
    variant->method = code->method;
    return CLRPEEK_OK;
}

uint64_t cp_clr_variant_known_pc(struct cp_clr *clr, uint64_t handle, uint64_t resume_info)
{
    const struct cp_clr_type *known =
        cp_cache_get(&clr->runtime, &clr->types, variant_id(handle, resume_info));
    return known && known->handle == handle && known->resume_info == resume_info
               ? known->suspended_at
               : 0;
}

uint64_t cp_clr_variant_of(struct cp_runtime *runtime, uint64_t handle, uint64_t resume_info)
{
    struct cp_clr *clr = clr_of(runtime);
    uint64_t id = variant_id(handle, resume_info);
    struct cp_clr_type *known = cp_cache_get(runtime, &clr->types, id);
    if (known)
        return known->handle == handle && known->resume_info == resume_info ? id : handle;

    CP_CACHE_SCOPE(scope, runtime);
    if (!resume_info || cp_clr_type_get(clr, handle, &known, NULL) != CLRPEEK_OK)
        return handle;
    struct cp_clr_type variant = *known;
    variant.name = (struct cp_type_name){0};
    variant.resume_info = resume_info;
    cp_status status = resume_info == ASTRAY ? CLRPEEK_OK : find_await(clr, &variant);
    if (status == CLRPEEK_CORRUPT)
        return cp_clr_variant_of(runtime, handle, ASTRAY);
    if (status) {
        cp_note_gap(runtime->notes, CP_NAMES_MISSING,
                    "the methods of some continuations cannot be read");
        return handle;
    }
    return cp_cache_put(&scope, &clr->types, id, &variant, sizeof(variant)) ? id : handle;
}

/* What naming the variables of one await takes. */
struct scope {
    const struct cp_clr_method *method;
    struct cp_assembly *assembly;
    const struct cp_clr_declarations *declared;
    struct cp_clr_il_origin origin;
    uint32_t il_offset;
};

/* One that has no name is the compiler's, or its symbols are missing. */
static const char *name_of(struct cp_clr *clr, const struct scope *scope,
                           const struct cp_variable *variable)
{
    if (variable->role == CLRPEEK_VARIABLE_THIS)
        return "this";
    bool is_local = variable->role == CLRPEEK_VARIABLE_LOCAL;
    const char *name = variable->name;
    if (is_local && scope->il_offset != CLRPEEK_NO_OFFSET)
        name = cp_assembly_local_name(scope->assembly, scope->method->token, scope->il_offset,
                                      variable->index);
    if (name)
        return name;
    if (is_local)
        return cp_arena_printf(clr->runtime.arena, CP_UNNAMED_LOCAL, variable->index);
    return cp_arena_printf(clr->runtime.arena, "argument%" PRIu32, variable->index);
}

static cp_status add_saved(struct cp_clr *clr, const struct cp_clr_type *type,
                           const struct scope *scope, struct cp_clr_saved_variables all,
                           cp_clr_saved_fields *fields)
{
    uint64_t first = clr->layout.value[CLR_SIZEOF_ContinuationObject];
    uint64_t end = type->base_size - clr->layout.value[CLR_ObjectHeaderSize];
    for (struct cp_clr_saved_variable saved; cp_clr_saved_variables_next(&all, &saved);) {
        if (saved.variable < 0)
            continue;
        bool is_declared = (size_t)saved.variable < scope->declared->count;
        const struct cp_variable *variable =
            is_declared ? &scope->declared->variables[saved.variable] : NULL;
        if (scope->origin.locals_problem && (!variable || variable->role == CLRPEEK_VARIABLE_LOCAL))
            continue;
        if (!variable || saved.offset < first || !cp_fits(saved.offset, variable->slot.size, end))
            return CLRPEEK_CORRUPT;
        struct cp_field field = {name_of(clr, scope, variable), saved.offset,
                                 .slot = variable->slot};
        if (!field.name || !cp_vector_push(fields, field))
            return CLRPEEK_NO_MEMORY;
    }
    return all.bits.failed ? CLRPEEK_CORRUPT : CLRPEEK_OK;
}

static cp_status read_fields(struct cp_clr *clr, const struct cp_clr_type *type,
                             cp_clr_saved_fields *fields, struct clrpeek_error *error)
{
    const struct cp_clr_code *code;
    struct cp_clr_method *method;
    cp_status status = cp_clr_code_find(clr, type->suspended_at, &code, error);
    if (!status)
        status = cp_clr_method_get(clr, type->method, &method, error);
    if (status || !method->token)
        return status;
    const struct cp_clr_module *module = cp_clr_module_get(clr, method->type->module);
    if (!module->image || code->is_cold)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "%s does not describe them", module->name);

    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    struct cp_clr_debug_info info;
    struct scope scope = {method, module->image->assembly,
                          .origin = cp_clr_il_origin_of(clr, method, code)};
    uint32_t offset = (uint32_t)(type->suspended_at - code->start);
    status = cp_clr_debug_info_read(clr, code, &scratch, &info, error);
    if (!status && !info.async.size)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "%s code does not say where they are",
                       code->kind == CLR_CODE_JIT ? "its" : "precompiled");
    if (!status)
        status = cp_clr_declarations_of(clr, module, method, &scope.declared, error);
    if (status)
        return status;
    struct cp_clr_await await = cp_clr_await_at(clr, code, method, type->suspended_at);
    scope.il_offset = await.problem ? CLRPEEK_NO_OFFSET
                                    : cp_clr_il_offset_in_file(clr, &scope.origin, await.il_offset);
    status = add_saved(clr, type, &scope, cp_clr_saved_variables_at(info.async, offset), fields);
    if (status) {
        fields->count = 0;
        return cp_fail(error, status, "the runtime's list of them is damaged");
    }
    const char *problem = scope.origin.locals_problem;
    return problem ? cp_fail(error, CLRPEEK_UNSUPPORTED, "%s", problem) : CLRPEEK_OK;
}

static int by_offset(const void *left, const void *right)
{
    const struct cp_field *a = left, *b = right;
    return cp_compare_numbers(a->offset, b->offset);
}

static uint64_t end_of(const struct cp_field *field)
{
    return (uint64_t)field->offset + cp_max(field->slot.size, 1);
}

/* The type says which words refer to objects. Those that are in no known variable are the contexts
 * to go on with, or variables that the optimiser has moved to temporaries. */
static cp_status add_other_references(struct cp_clr *clr, const struct cp_clr_type *type,
                                      cp_clr_saved_fields *fields)
{
    struct cp_heap_type layout = {.id = type->handle};
    if (cp_clr_heap_read_type(&clr->runtime, &layout, NULL) != CLRPEEK_OK)
        return CLRPEEK_OK;
    cp_vector_sort(fields, by_offset);
    size_t named = fields->count, next = 0;
    for (uint32_t run = 0; run < layout.run_count; run++) {
        for (uint32_t i = 0; i < layout.runs[run].count; i++) {
            uint32_t offset = layout.runs[run].offset + i * CP_POINTER_SIZE;
            while (next < named && end_of(&fields->items[next]) <= offset)
                next++;
            if (offset < clr->layout.value[CLR_SIZEOF_ContinuationObject] ||
                (next < named && fields->items[next].offset <= offset))
                continue;
            if (fields->count - named == UNNAMED_MAX)
                return CLRPEEK_LIMIT;
            struct cp_field field = {cp_arena_printf(clr->runtime.arena, "offset%" PRIu32, offset),
                                     offset, .slot = cp_slot_of_element(CP_ELEMENT_OBJECT)};
            if (!field.name || !cp_vector_push(fields, field))
                return CLRPEEK_NO_MEMORY;
        }
    }
    return CLRPEEK_OK;
}

cp_status cp_clr_variant_fields(struct cp_clr *clr, const struct cp_clr_type *type,
                                cp_clr_saved_fields *fields, const char **problem)
{
    struct clrpeek_error error = {.message = "its method is not known"};
    cp_status status = type->method ? read_fields(clr, type, fields, &error) : CLRPEEK_NOT_FOUND;
    if (status == CLRPEEK_NO_MEMORY ||
        (status && !(*problem = cp_arena_strdup(clr->runtime.arena, error.message))))
        return CLRPEEK_NO_MEMORY;
    status = add_other_references(clr, type, fields);
    if (status != CLRPEEK_LIMIT)
        return status;
    *problem = "it has more than 65,536 references";
    return CLRPEEK_OK;
}
