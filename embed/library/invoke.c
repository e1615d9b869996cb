#include <string.h>

#include "library/values.h"

enum {
    ARGUMENT_MAX = 64
};

static MonoObject *call_virtually(MonoMethod *method, MonoObject *self, void **arguments,
                                  MonoObject **thrown)
{
    if (self)
        method = mono_object_get_virtual_method(self, method);
    bool takes_contents = self && mono_class_is_valuetype(mono_method_get_class(method));
    return mono_runtime_invoke(method, takes_contents ? mono_object_unbox(self) : self, arguments,
                               thrown);
}

/* "" if the object has no such method, or the method throws in turn. */
static const char *ask(MonoObject *object, MonoClass *class, const char *name)
{
    MonoObject *thrown = NULL, *answer = NULL;
    if (mono_object_isinst(object, class))
        answer =
            call_virtually(mono_class_get_method_from_name(class, name, 0), object, NULL, &thrown);
    const char *text = answer && !thrown ? cp_local_string((MonoString *)answer) : NULL;
    return text ? text : "";
}

static int fail_thrown(MonoObject *thrown, const struct clrpeek_embed_exception **exception,
                       struct clrpeek_error *error)
{
    CP_AUTO_MONO_FREE char *type =
        mono_type_get_name(mono_class_get_type(mono_object_get_class(thrown)));
    const char *message = ask(thrown, mono_get_exception_class(), "get_Message");
    if (exception) {
        struct clrpeek_embed_exception *record = malloc(sizeof(*record));
        if (!record || cp_local_add((struct cp_local){.memory = record}, error))
            return cp_fail_no_memory(error);
        *record = (struct clrpeek_embed_exception){
            0, cp_local_text(type), message, ask(thrown, mono_get_object_class(), "ToString")};
        if (!record->type ||
            clrpeek_handle_new(thrown, CLRPEEK_HANDLE_LOCAL, &record->object, error))
            return cp_fail_no_memory(error);
        *exception = record;
    }
    return cp_fail(error, CLRPEEK_EMBED_EXCEPTION, "%s: %s", type, message);
}

static bool is_constructor(MonoMethod *method)
{
    return strcmp(mono_method_get_name(method), ".ctor") == 0;
}

/* Compilers mark the name of a generic class, as in List`1. */
static bool is_open_generic(MonoMethod *method)
{
    MonoType *type = mono_class_get_type(mono_method_get_class(method));
    if (mono_method_get_generic_container(method))
        return true;
    if (mono_type_get_type(type) == MONO_TYPE_GENERICINST)
        return false;
    for (MonoClass *class = mono_method_get_class(method); class;
         class = mono_class_get_nesting_type(class)) {
        if (strchr(mono_class_get_name(class), '`'))
            return true;
    }
    return false;
}

/* Why Mono would crash or abort on this call, or NULL. */
static const char *find_objection(MonoMethod *method, MonoObject *self, size_t argument_count)
{
    MonoMethodSignature *signature = mono_method_signature(method);
    MonoClass *class = mono_method_get_class(method);
    if (!signature)
        return "its signature names a type that cannot be loaded";
    if (is_open_generic(method))
        return "it has generic parameters";
    if (argument_count != mono_signature_get_param_count(signature))
        return "the number of arguments is wrong";
    if (argument_count > ARGUMENT_MAX)
        return "it has more than 64 parameters";
    if (!mono_signature_is_instance(signature))
        return self ? "it is static, so `self` must be 0" : NULL;
    if (!is_constructor(method))
        return !self                              ? "`self` is null"
               : !mono_object_isinst(self, class) ? "`self` is of another class"
                                                  : NULL;
    if (mono_class_get_flags(class) & MONO_TYPE_ATTR_ABSTRACT)
        return "its class is abstract";
    return self ? "it is a constructor, so `self` must be 0" : NULL;
}

static int construct(MonoMethod *method, void **arguments, MonoObject **made, MonoObject **thrown,
                     struct clrpeek_error *error)
{
    MonoClass *class = mono_method_get_class(method);
    /* A string's constructor makes the object itself. */
    if (class == mono_get_string_class()) {
        *made = mono_runtime_invoke(method, NULL, arguments, thrown);
        return CLRPEEK_OK;
    }
    *made = mono_object_new(mono_domain_get(), class);
    if (!*made)
        return cp_fail(error, CLRPEEK_INVALID, "Mono cannot make a %s", mono_class_get_name(class));
    call_virtually(method, *made, arguments, thrown);
    return CLRPEEK_OK;
}

CP_ON_REAL_STACK int clrpeek_embed_invoke(MonoMethod *method, clrpeek_handle self,
                                          const struct clrpeek_embed_value *arguments,
                                          size_t argument_count, struct clrpeek_embed_value *result,
                                          const struct clrpeek_embed_exception **exception,
                                          struct clrpeek_error *error)
{
    if (exception)
        *exception = NULL;
    MonoObject *target;
    int status = clrpeek_handle_target(self, &target, error);
    if (status)
        return status;
    if (!method)
        return cp_fail(error, CLRPEEK_INVALID, "the method is NULL");
    const char *objection = find_objection(method, target, argument_count);
    if (objection)
        return cp_fail(error, CLRPEEK_INVALID, "cannot call %s:%s: %s",
                       mono_class_get_name(mono_method_get_class(method)),
                       mono_method_get_name(method), objection);

    MonoMethodSignature *signature = mono_method_signature(method);
    struct cp_argument rooms[ARGUMENT_MAX];
    void *pointers[ARGUMENT_MAX], *position = NULL;
    for (size_t i = 0; i < argument_count && !status; i++)
        status = cp_value_to_mono(&arguments[i], mono_signature_get_params(signature, &position),
                                  i + 1, &rooms[i], &pointers[i], error);
    if (status)
        return status;

    MonoObject *returned, *thrown = NULL;
    MonoType *type = mono_signature_get_return_type(signature);
    if (is_constructor(method)) {
        type = mono_class_get_type(mono_get_object_class());
        status = construct(method, pointers, &returned, &thrown, error);
    } else {
        returned = call_virtually(method, target, pointers, &thrown);
    }
    if (result)
        *result = (struct clrpeek_embed_value){0};
    if (thrown)
        return fail_thrown(thrown, exception, error);
    return status || !result ? status : cp_value_from_mono(returned, type, result, error);
}
