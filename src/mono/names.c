#include "mono/names.h"

#include "mono/modules.h"
#include "runtime/type_names.h"

enum {
    ARGUMENT_MAX = 1024,
};

struct namer {
    struct cp_mono *mono;
    struct cp_type_namer types;
};

static const char *type_name(struct namer *namer, uint64_t type);

static void append_type(struct namer *namer, uint64_t type, struct cp_text *text)
{
    cp_text_append_known(text, text->failed ? NULL : type_name(namer, type));
}

static uint64_t type_of_class(const struct cp_mono *mono, uint64_t klass)
{
    return klass + mono->layout.value[MONO_Class_Type];
}

uint64_t cp_mono_class_arguments(struct cp_layout_reader *reader, uint64_t klass)
{
    if (layout_read(reader, klass, MONO_Class_Kind) !=
        layout_value(reader, MONO_ClassKindGenericInstance))
        return 0;
    uint64_t generic = layout_read(reader, klass, MONO_Class_GenericClass);
    return layout_read(reader, generic, MONO_GenericClass_Arguments);
}

static bool is_shared(struct cp_layout_reader *reader, uint64_t type)
{
    uint64_t element = layout_read(reader, type, MONO_Type_Element);
    return (element == CP_ELEMENT_VAR || element == CP_ELEMENT_MVAR) &&
           layout_read(reader, layout_read(reader, type, MONO_Type_Data),
                       MONO_GenericParam_SharedConstraint);
}

static struct cp_type_arguments name_arguments(struct namer *namer, uint64_t instance,
                                               struct cp_text *text)
{
    struct cp_layout_reader reader = mono_reader(namer->mono);
    uint64_t count = instance ? layout_read(&reader, instance, MONO_GenericInst_Count) : 0;
    const char **names = count <= ARGUMENT_MAX
                             ? cp_arena_new(namer->mono->runtime.arena, const char *, count)
                             : NULL;
    text->failed |= !names || !layout_ok(&reader);
    for (uint64_t i = 0; i < count && !text->failed; i++) {
        uint64_t type = layout_pointer_at(
            &reader, layout_address(&reader, instance, MONO_GenericInst_Types), i);
        if (!is_shared(&reader, type)) {
            names[i] = type_name(namer, type);
            text->failed = !names[i];
        }
    }
    return (struct cp_type_arguments){names, text->failed ? 0 : count};
}

/* A class that Reflection.Emit made has no metadata, only the names in the runtime's records. */
static void append_recorded_name(struct namer *namer, uint64_t klass, unsigned depth,
                                 struct cp_text *text)
{
    struct cp_mono *mono = namer->mono;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t outer = layout_read(&reader, klass, MONO_Class_NestedIn);
    const char *name =
        cp_mono_text_read(mono, &reader, layout_read(&reader, klass, MONO_Class_Name));
    const char *space =
        cp_mono_text_read(mono, &reader, layout_read(&reader, klass, MONO_Class_Namespace));
    if (!name || depth == CP_SIGNATURE_MAX_DEPTH) {
        text->failed = true;
        return;
    }
    if (outer)
        append_recorded_name(namer, outer, depth + 1, text);
    else if (space)
        cp_text_append(text, space);
    cp_text_append(text, outer || (space && *space) ? "." : "");
    cp_text_append_bytes(text, name, strcspn(name, "`"));
}

static void append_definition(struct namer *namer, uint64_t klass, uint64_t instance,
                              struct cp_text *text)
{
    struct cp_layout_reader reader = mono_reader(namer->mono);
    uint64_t image = layout_read(&reader, klass, MONO_Class_Image);
    uint32_t token = (uint32_t)layout_read(&reader, klass, MONO_Class_Token);
    struct cp_name_scope scope = {.type_arguments = name_arguments(namer, instance, text)};
    text->failed |= !layout_ok(&reader);
    if (text->failed)
        return;
    scope.metadata = cp_mono_module_get(namer->mono, image)->metadata;
    if (scope.metadata && token) {
        cp_name_type_def(text, &scope, token);
        return;
    }
    append_recorded_name(namer, klass, 0, text);
    for (size_t i = 0; i < scope.type_arguments.count; i++) {
        const char *argument = scope.type_arguments.names[i];
        cp_text_printf(text, "%s%s", i ? ", " : "<", argument ? argument : "T");
    }
    cp_text_append(text, scope.type_arguments.count ? ">" : "");
}

/* C# writes the outermost array's brackets first: int[][,] is an array of int[,]. */
static void append_array(struct namer *namer, struct cp_layout_reader *reader, uint64_t type,
                         struct cp_text *text)
{
    CP_AUTO_TEXT struct cp_text brackets = {0};
    for (unsigned depth = 0; layout_ok(reader); depth++) {
        uint64_t element = layout_read(reader, type, MONO_Type_Element);
        uint64_t klass = layout_read(reader, type, MONO_Type_Data);
        uint64_t rank = 0;
        if (element == CP_ELEMENT_ARRAY) {
            rank = layout_read(reader, klass, MONO_ArrayType_Rank);
            klass = layout_read(reader, klass, MONO_ArrayType_ElementClass);
        } else if (element != CP_ELEMENT_SZARRAY) {
            break;
        }
        if (depth == CP_SIGNATURE_MAX_DEPTH || rank > CP_RANK_MAX)
            layout_reject(reader, type);
        cp_name_brackets(&brackets, rank);
        type = type_of_class(namer->mono, klass);
    }
    text->failed |= brackets.failed || !layout_ok(reader);
    append_type(namer, type, text);
    cp_text_append_bytes(text, brackets.data, brackets.length);
}

static void append_function_pointer(struct namer *namer, struct cp_layout_reader *reader,
                                    uint64_t signature, struct cp_text *text)
{
    uint64_t count = layout_read(reader, signature, MONO_MethodSignature_ParameterCount);
    uint64_t parameters = layout_address(reader, signature, MONO_MethodSignature_Parameters);
    cp_text_append(text, "delegate*<");
    for (uint64_t i = 0; i < count && !text->failed; i++) {
        append_type(namer, layout_pointer_at(reader, parameters, i), text);
        cp_text_append(text, ", ");
    }
    append_type(namer, layout_read(reader, signature, MONO_MethodSignature_Result), text);
    cp_text_append(text, ">");
}

/* The stand-in for T in shared code is called T_REF, T_INT and so on. */
static void append_parameter(struct namer *namer, struct cp_layout_reader *reader,
                             uint64_t parameter, struct cp_text *text)
{
    const char *name = cp_mono_text_read(namer->mono, reader,
                                         layout_read(reader, parameter, MONO_GenericParam_Name));
    if (!name) {
        cp_text_printf(text, "!%" PRIu64, layout_read(reader, parameter, MONO_GenericParam_Number));
        return;
    }
    const char *suffix = layout_read(reader, parameter, MONO_GenericParam_SharedConstraint)
                             ? strrchr(name, '_')
                             : NULL;
    cp_text_append_bytes(text, name, suffix ? (size_t)(suffix - name) : strlen(name));
}

bool cp_mono_append_primitive(struct cp_text *text, enum cp_element_type element)
{
    bool is_primitive = (CP_ELEMENT_VOID <= element && element <= CP_ELEMENT_STRING) ||
                        element == CP_ELEMENT_TYPEDBYREF || element == CP_ELEMENT_I ||
                        element == CP_ELEMENT_U || element == CP_ELEMENT_OBJECT;
    if (is_primitive)
        cp_name_sig_type(text, &(struct cp_name_scope){0},
                         &(struct cp_sig_type){.element = element});
    return is_primitive;
}

static void spell_type(struct cp_type_namer *types, uint64_t type, struct cp_text *text)
{
    struct namer *namer = CP_CONTAINER_OF(types, struct namer, types);
    struct cp_layout_reader reader = mono_reader(namer->mono);
    enum cp_element_type element = layout_read(&reader, type, MONO_Type_Element);
    uint64_t data = layout_read(&reader, type, MONO_Type_Data);
    cp_text_append(text, layout_read(&reader, type, MONO_Type_IsByRef) ? "ref " : "");
    if (element == CP_ELEMENT_CLASS || element == CP_ELEMENT_VALUETYPE) {
        append_definition(namer, data, 0, text);
    } else if (element == CP_ELEMENT_GENERICINST) {
        append_definition(namer, layout_read(&reader, data, MONO_GenericClass_Definition),
                          layout_read(&reader, data, MONO_GenericClass_Arguments), text);
    } else if (element == CP_ELEMENT_SZARRAY || element == CP_ELEMENT_ARRAY) {
        append_array(namer, &reader, type, text);
    } else if (element == CP_ELEMENT_PTR) {
        append_type(namer, data, text);
        cp_text_append(text, "*");
    } else if (element == CP_ELEMENT_FNPTR) {
        append_function_pointer(namer, &reader, data, text);
    } else if (element == CP_ELEMENT_VAR || element == CP_ELEMENT_MVAR) {
        append_parameter(namer, &reader, data, text);
    } else if (!cp_mono_append_primitive(text, element)) {
        layout_reject(&reader, type);
    }
    text->failed |= !layout_ok(&reader);
}

static const char *type_name(struct namer *namer, uint64_t type)
{
    struct cp_mono *mono = namer->mono;
    struct cp_type_name *name = cp_map_get(&mono->learnt.type_names, type);
    if (!name)
        name = mono_remember(mono, &mono->learnt.type_names, type, &(struct cp_type_name){0},
                             sizeof(*name));
    return name ? cp_type_name_get(&namer->types, type, name) : NULL;
}

static struct namer namer_for(struct cp_mono *mono)
{
    return (struct namer){mono, {&mono->runtime, .spell = spell_type}};
}

const char *cp_mono_type_name(struct cp_mono *mono, uint64_t type)
{
    struct namer namer = namer_for(mono);
    const char *name = type_name(&namer, type);
    if (!name)
        cp_note_gap(mono->runtime.notes, CP_NAMES_MISSING, "some types have no name");
    return name;
}

const char *cp_mono_class_name(struct cp_mono *mono, uint64_t klass)
{
    return cp_mono_type_name(mono, type_of_class(mono, klass));
}

struct cp_type_arguments cp_mono_argument_names(struct cp_mono *mono, uint64_t instance,
                                                struct cp_text *text)
{
    struct namer namer = namer_for(mono);
    return name_arguments(&namer, instance, text);
}
