#include "coreclr/names.h"

#include "coreclr/modules.h"
#include "symbols/csharp_names.h"

struct namer {
    struct cp_clr *clr;
    struct cp_type_namer types;
    struct cp_arena scratch;
};

static const char *type_name(struct namer *namer, uint64_t handle);

static void append_type(struct namer *namer, uint64_t handle, struct cp_text *text)
{
    const char *name = text->failed ? NULL : type_name(namer, handle);
    if (name)
        cp_text_append(text, name);
    else
        text->failed = true;
}

static void append_instance(void *context, uint64_t handle, struct cp_type_arguments arguments,
                            struct cp_text *text)
{
    struct namer *namer = context;
    if (!arguments.count) {
        append_type(namer, handle, text);
        return;
    }
    struct cp_name_scope scope = {.type_arguments = arguments};
    struct cp_clr_type *definition;
    if (cp_clr_type_get(namer->clr, handle, &definition, NULL) == CLRPEEK_OK)
        scope.metadata = cp_clr_module_get(namer->clr, definition->module)->metadata;
    if (scope.metadata)
        cp_name_type_def(text, &scope, definition->token);
    else
        text->failed = true;
}

static struct cp_type_arguments name_arguments(struct namer *namer, uint64_t handles,
                                               uint32_t count, struct cp_text *text)
{
    if (!count)
        return (struct cp_type_arguments){0};
    struct cp_layout_reader reader = clr_reader(namer->clr);
    const char **names = cp_arena_new(&namer->scratch, const char *, count);
    uint64_t shared = clr_global(&reader, CLR_CanonMethodTable);
    text->failed |= !names;
    for (uint32_t i = 0; i < count && !text->failed; i++) {
        uint64_t handle = layout_pointer_at(&reader, handles, i);
        if (handle != shared || !layout_ok(&reader)) {
            names[i] = type_name(namer, handle);
            text->failed = !names[i];
        }
    }
    return (struct cp_type_arguments){names, text->failed ? 0 : count};
}

static struct cp_name_scope scope_of(struct namer *namer, const struct cp_clr_type *type,
                                     struct cp_text *text)
{
    return (struct cp_name_scope){
        .metadata = cp_clr_module_get(namer->clr, type->module)->metadata,
        .type_arguments = name_arguments(namer, type->arguments, type->argument_count, text),
        .name_handle = append_instance,
        .context = namer,
    };
}

/* C# writes the outermost array's brackets first: int[][,] is an array of int[,]. */
static void append_array(struct namer *namer, const struct cp_clr_type *type, struct cp_text *text)
{
    CP_AUTO_TEXT struct cp_text brackets = {0};
    uint64_t element = 0;
    for (unsigned depth = 0; type->rank && !text->failed; depth++) {
        cp_name_brackets(&brackets,
                         type->element == CP_ELEMENT_ARRAY ? cp_min(type->rank, CP_RANK_MAX) : 0);

        struct cp_clr_type *inner;
        element = type->inner;
        if (depth == CP_SIGNATURE_MAX_DEPTH || brackets.failed ||
            cp_clr_type_get(namer->clr, element, &inner, NULL) != CLRPEEK_OK) {
            text->failed = true;
            return;
        }
        type = inner;
    }
    append_type(namer, element, text);
    cp_text_append_bytes(text, brackets.data, brackets.length);
}

static void append_function_pointer(struct namer *namer, const struct cp_clr_type *type,
                                    struct cp_text *text)
{
    struct cp_layout_reader reader = clr_reader(namer->clr);
    cp_text_append(text, "delegate*<");
    for (uint32_t i = 1; i < type->argument_count && !text->failed; i++) {
        append_type(namer, layout_pointer_at(&reader, type->arguments, i), text);
        cp_text_append(text, ", ");
    }
    append_type(namer, layout_pointer(&reader, type->arguments), text);
    cp_text_append(text, ">");
}

static void append_definition(struct namer *namer, const struct cp_clr_type *type,
                              struct cp_text *text)
{
    struct cp_name_scope scope = scope_of(namer, type, text);
    if (!scope.metadata)
        text->failed = true;
    else if (type->element == CP_ELEMENT_VAR || type->element == CP_ELEMENT_MVAR)
        cp_text_append(text, cp_metadata_cell_string(scope.metadata, CP_COLUMN_GENERIC_PARAM_NAME,
                                                     cp_token_row(type->token)));
    else
        cp_name_type_def(text, &scope, type->token);
}

static void append_continuation(struct namer *namer, const struct cp_clr_type *type,
                                struct cp_text *text)
{
    struct cp_clr_method *method;
    const char *name = "an unknown method";
    if (type->method && cp_clr_method_get(namer->clr, type->method, &method, NULL) == CLRPEEK_OK)
        name = cp_clr_method_name(namer->clr, method);
    else if (type->method)
        name = NULL;
    if (name)
        cp_text_printf(text, "continuation of %s", name);
    else
        text->failed = true;
}

static void spell_type(struct namer *namer, const struct cp_clr_type *type, struct cp_text *text)
{
    if (type->is_continuation) {
        append_continuation(namer, type, text);
    } else if (type->rank) {
        append_array(namer, type, text);
    } else if (type->element == CP_ELEMENT_FNPTR) {
        append_function_pointer(namer, type, text);
    } else if (type->inner) {
        cp_text_append(text, type->element == CP_ELEMENT_BYREF ? "ref " : "");
        append_type(namer, type->inner, text);
        cp_text_append(text, type->element == CP_ELEMENT_PTR ? "*" : "");
    } else {
        append_definition(namer, type, text);
    }
}

static void spell_handle(struct cp_type_namer *types, uint64_t handle, struct cp_text *text)
{
    struct namer *namer = CP_CONTAINER_OF(types, struct namer, types);
    struct cp_clr_type *type;
    if (cp_clr_type_get(namer->clr, handle, &type, NULL) == CLRPEEK_OK)
        spell_type(namer, type, text);
    else
        text->failed = true;
}

static struct namer namer_for(struct cp_clr *clr)
{
    return (struct namer){clr, .types = {&clr->runtime, .spell = spell_handle}};
}

static const char *type_name(struct namer *namer, uint64_t handle)
{
    struct cp_clr *clr = namer->clr;
    struct cp_clr_type *type;
    struct clrpeek_error error;
    if (cp_clr_type_get(clr, handle, &type, &error) != CLRPEEK_OK) {
        cp_note_failure(clr->runtime.notes, CP_NAMES_MISSING, &error);
        return NULL;
    }
    return cp_type_name_get(&namer->types, handle, &type->name);
}

const char *cp_clr_type_name(struct cp_clr *clr, uint64_t handle)
{
    struct namer namer = namer_for(clr);
    const char *name = type_name(&namer, handle);
    cp_arena_deinit(&namer.scratch);
    if (!name)
        cp_note_gap(clr->runtime.notes, CP_NAMES_MISSING, "some types have no name");
    return name;
}

const char *cp_clr_signature_name(struct cp_clr *clr, const struct cp_clr_type *type,
                                  const struct cp_clr_method *method,
                                  const struct cp_sig_type *signature)
{
    struct namer namer = namer_for(clr);
    CP_AUTO_TEXT struct cp_text text = {0};
    struct cp_name_scope scope = scope_of(&namer, type, &text);
    scope.type = type->token;
    if (method) {
        scope.method = method->token;
        scope.method_arguments =
            name_arguments(&namer, method->arguments, method->argument_count, &text);
    }
    cp_name_sig_type(&text, &scope, signature);
    cp_arena_deinit(&namer.scratch);
    const char *name = cp_text_keep(&text, clr->runtime.arena);
    if (!name)
        cp_note_gap(clr->runtime.notes, CP_NAMES_MISSING, "some types have no name");
    return name;
}

/* The runtime gives an array type these methods, in this order, after its virtual ones. */
static const char *array_method_name(struct cp_clr *clr, const struct cp_clr_method *method)
{
    static const char *const names[] = {"Get", "Set", "Address", ".ctor"};
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t index = layout_read(&reader, method->address, CLR_MethodDesc_Slot) -
                     layout_read(&reader, method->type->handle, CLR_MethodTable_NumVirtuals);
    return names[cp_min(index, CP_COUNT_OF(names) - 1)];
}

/* Without its parameters, if a small core lacks them or their types. */
static void append_stored_method(struct namer *namer, const struct cp_clr_method *method,
                                 struct cp_text *text)
{
    if (method->kind == CLR_METHOD_ARRAY) {
        append_type(namer, method->type->handle, text);
        cp_text_printf(text, ".%s", array_method_name(namer->clr, method));
    } else if (method->stored_name) {
        cp_text_append(text, method->stored_name);
    } else {
        text->failed = true;
    }

    struct cp_sig_method signature;
    if (cp_sig_decode_method(method->stored_signature, &namer->scratch, &signature) != CLRPEEK_OK)
        return;
    CP_AUTO_TEXT struct cp_text parameters = {0};
    struct cp_name_scope scope = {.name_handle = append_instance, .context = namer};
    cp_name_parameters(&parameters, &scope, &signature);
    if (!parameters.failed)
        cp_text_append(text, parameters.data);
}

static void append_defined_method(struct namer *namer, const struct cp_clr_method *method,
                                  struct cp_text *text)
{
    struct cp_name_scope scope = scope_of(namer, method->type, text);
    scope.method_arguments = name_arguments(namer, method->arguments, method->argument_count, text);
    if (scope.metadata)
        cp_name_method_def(text, &scope, method->token);
    else
        text->failed = true;
}

const char *cp_clr_method_spell(struct cp_clr *clr, const struct cp_clr_method *method)
{
    struct namer namer = namer_for(clr);
    CP_AUTO_TEXT struct cp_text text = {0};
    if (method->token)
        append_defined_method(&namer, method, &text);
    else
        append_stored_method(&namer, method, &text);
    cp_arena_deinit(&namer.scratch);

    const char *name = cp_text_keep(&text, clr->runtime.arena);
    if (!name)
        cp_note_gap(clr->runtime.notes, CP_NAMES_MISSING, "some methods have no name");
    return name;
}

/* A failure is not kept, since for a profiler it is often a race with the target. */
const char *cp_clr_method_name(struct cp_clr *clr, struct cp_clr_method *method)
{
    if (method->name) {
        cp_cache_replay(&clr->runtime, method->name_notes);
        return method->name;
    }
    CP_CACHE_SCOPE(scope, &clr->runtime);
    method->name = cp_clr_method_spell(clr, method);
    if (method->name)
        method->name_notes = cp_cache_keep_notes(&scope);
    return method->name;
}
