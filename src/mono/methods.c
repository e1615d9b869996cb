#include "mono/methods.h"

#include "mono/aot_names.h"
#include "mono/names.h"

static const struct cp_mono_method UNKNOWN;

const char *cp_mono_wrapper_name(unsigned wrapper)
{
    static const char *const names[] = {
        NULL,
        "delegate-invoke",
        "delegate-begin-invoke",
        "delegate-end-invoke",
        "runtime-invoke",
        "native-to-managed",
        "managed-to-native",
        "managed-to-managed",
        "remoting-invoke",
        "remoting-invoke-with-check",
        "xdomain-invoke",
        "xdomain-dispatch",
        "ldfld",
        "stfld",
        "synchronized",
        NULL,
        "castclass",
        "proxy_isinst",
        "stelemref",
        "unbox",
        "ldflda",
        "write-barrier",
        "other",
        "cominterop-invoke",
        "cominterop",
        "alloc",
    };
    return wrapper < CP_COUNT_OF(names) ? names[wrapper] : "other";
}

static void append_parameters(struct cp_mono *mono, struct cp_layout_reader *reader,
                              uint64_t signature, struct cp_text *text)
{
    uint64_t count = layout_read(reader, signature, MONO_MethodSignature_ParameterCount);
    uint64_t types = layout_address(reader, signature, MONO_MethodSignature_Parameters);
    cp_text_append(text, "(");
    for (uint64_t i = 0; i < count && !text->failed; i++) {
        cp_text_append(text, i ? ", " : "");
        cp_text_append_known(text, cp_mono_type_name(mono, layout_pointer_at(reader, types, i)));
    }
    cp_text_append(text, ")");
}

/* For a method that has no metadata. The runtime hangs those that belong to no class on
 * Object or <Module>. */
static void append_recorded_name(struct cp_mono *mono, struct cp_layout_reader *reader,
                                 uint64_t address, unsigned wrapper, struct cp_text *text)
{
    if (wrapper != MONO_WRAPS_DYNAMIC_METHOD) {
        const char *owner =
            cp_mono_class_name(mono, layout_read(reader, address, MONO_Method_Class));
        if (!owner || !wrapper ||
            (strcmp(owner, "object") != 0 && strcmp(owner, "<Module>") != 0)) {
            cp_text_append_known(text, owner);
            cp_text_append(text, ".");
        }
    }
    cp_text_append_known(
        text, cp_mono_text_read(mono, reader, layout_read(reader, address, MONO_Method_Name)));
    uint64_t signature = layout_read(reader, address, MONO_Method_Signature);
    if (signature)
        append_parameters(mono, reader, signature, text);
}

void cp_mono_append_instance(struct cp_mono *mono, const struct cp_mono_method *method,
                             uint64_t type_arguments, uint64_t method_arguments,
                             struct cp_text *text)
{
    struct cp_name_scope scope = {
        .metadata = method->module->metadata,
        .type_arguments = cp_mono_argument_names(mono, type_arguments, text),
        .method_arguments = cp_mono_argument_names(mono, method_arguments, text),
    };
    cp_name_method_def(text, &scope, method->token);
}

static void append_defined_name(struct cp_mono *mono, struct cp_layout_reader *reader,
                                uint64_t address, const struct cp_mono_method *method,
                                struct cp_text *text)
{
    uint64_t klass = layout_read(reader, address, MONO_Method_Class);
    uint64_t arguments = layout_read(reader, address, MONO_Method_IsInflated)
                             ? layout_read(reader, address, MONO_MethodInflated_MethodArguments)
                             : 0;
    cp_mono_append_instance(mono, method, cp_mono_class_arguments(reader, klass), arguments, text);
}

/* The extern method that a wrapper calls, or 0 if it calls a helper of the runtime. */
static uint64_t wrapped_extern(struct cp_layout_reader reader, uint64_t wrapper)
{
    /* The data is a count, and then items, of which the first describes the wrapper. */
    uint64_t data = layout_read(&reader, wrapper, MONO_MethodWrapper_Data);
    uint64_t info = layout_pointer_at(&reader, data, 1);
    uint64_t subtype = layout_read(&reader, info, MONO_WrapperInfo_Subtype);
    if (subtype && subtype != layout_value(&reader, MONO_WrapperSubtypePInvoke))
        return 0;
    return layout_read(&reader, info, MONO_WrapperInfo_Method);
}

static struct cp_mono_method read_method(struct cp_mono *mono, uint64_t address)
{
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_mono_method method = {
        .wrapper = (unsigned)layout_read(&reader, address, MONO_Method_WrapperType)};
    uint64_t definition = method.wrapper == MONO_WRAPS_NATIVE_CODE ? wrapped_extern(reader, address)
                          : method.wrapper                         ? 0
                                                                   : address;
    if (definition) {
        uint64_t klass = layout_read(&reader, definition, MONO_Method_Class);
        uint64_t image = layout_read(&reader, klass, MONO_Class_Image);
        method.token = (uint32_t)layout_read(&reader, definition, MONO_Method_Token);
        method.module = layout_ok(&reader) ? cp_mono_module_get(mono, image) : NULL;
    }

    CP_AUTO_TEXT struct cp_text text = {0};
    if (method.module && method.module->metadata && method.token)
        append_defined_name(mono, &reader, definition, &method, &text);
    else if (layout_ok(&reader))
        append_recorded_name(mono, &reader, address, method.wrapper, &text);
    if (mono_check(mono, &reader, CP_NAMES_MISSING, "a method"))
        method.name = cp_text_keep(&text, mono->runtime.arena);
    return method;
}

static const struct cp_mono_method *keep(const struct cp_scope *scope, uint64_t key,
                                         struct cp_mono_method method)
{
    struct cp_mono *mono = mono_of(scope->runtime);
    if (!method.name)
        cp_note_gap(mono->runtime.notes, CP_NAMES_MISSING, "some methods have no name");
    const struct cp_mono_method *kept =
        cp_cache_put(scope, &mono->learnt.methods, key, &method, sizeof(method));
    return kept ? kept : &UNKNOWN;
}

const struct cp_mono_method *cp_mono_method_get(struct cp_mono *mono, uint64_t address)
{
    const struct cp_mono_method *known =
        cp_cache_get(&mono->runtime, &mono->learnt.methods, address);
    if (known)
        return known;
    CP_CACHE_SCOPE(scope, &mono->runtime);
    return keep(&scope, address, read_method(mono, address));
}

const struct cp_mono_method *cp_mono_method_of(struct cp_mono *mono,
                                               const struct cp_mono_code *code)
{
    if (code->kind != MONO_CODE_AOT)
        return cp_mono_method_get(mono, code->owner);
    const struct cp_mono_method *known =
        cp_cache_get(&mono->runtime, &mono->learnt.methods, code->range.start);
    if (known)
        return known;
    CP_CACHE_SCOPE(scope, &mono->runtime);
    return keep(&scope, code->range.start, cp_mono_aot_method(mono, code->owner, code->aot_index));
}

unsigned cp_mono_wrapper_of(struct cp_mono *mono, const struct cp_mono_code *code)
{
    struct cp_layout_reader reader = mono_reader(mono);
    return code->kind == MONO_CODE_AOT
               ? cp_mono_method_of(mono, code)->wrapper
               : (unsigned)layout_read(&reader, code->owner, MONO_Method_WrapperType);
}

const char *cp_mono_trampoline_name(struct cp_mono *mono, const struct cp_mono_code *code)
{
    struct cp_layout_reader reader = mono_reader(mono);
    return cp_mono_text_read(mono, &reader, layout_read(&reader, code->owner, MONO_TrampInfo_Name));
}
