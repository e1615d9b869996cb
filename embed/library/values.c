#include "library/values.h"

#include <limits.h>

#include "base/text.h"
#include "base/unicode.h"

struct integer_form {
    unsigned size; /* 0 for what is not an integer */
    bool is_signed;
};

static struct integer_form integer_form_of(int element)
{
    static const struct integer_form forms[] = {
        [MONO_TYPE_BOOLEAN] = {1, false}, [MONO_TYPE_CHAR] = {2, false},
        [MONO_TYPE_I1] = {1, true},       [MONO_TYPE_U1] = {1, false},
        [MONO_TYPE_I2] = {2, true},       [MONO_TYPE_U2] = {2, false},
        [MONO_TYPE_I4] = {4, true},       [MONO_TYPE_U4] = {4, false},
        [MONO_TYPE_I8] = {8, true},       [MONO_TYPE_U8] = {8, false},
        [MONO_TYPE_I] = {8, true},        [MONO_TYPE_U] = {8, false},
        [MONO_TYPE_PTR] = {8, false},
    };
    return (size_t)element < CP_COUNT_OF(forms) ? forms[element] : (struct integer_form){0};
}

/* The low bytes of `bits`, extended as the form says. */
static int64_t extend(int64_t bits, struct integer_form form)
{
    unsigned spare = (unsigned)(sizeof(bits) - form.size) * CHAR_BIT;
    uint64_t raised = (uint64_t)bits << spare;
    return form.is_signed ? (int64_t)raised >> spare : (int64_t)(raised >> spare);
}

/* An enum counts as its integer. */
static int element_of(MonoType *type)
{
    return mono_type_get_type(mono_type_get_underlying_type(type));
}

static bool convert_number(const struct clrpeek_embed_value *value, int element,
                           struct cp_argument *room)
{
    if (element == MONO_TYPE_R4 || element == MONO_TYPE_R8) {
        double real =
            value->kind == CLRPEEK_EMBED_REAL ? value->as.real : (double)value->as.integer;
        if (element == MONO_TYPE_R4)
            room->number.single = (float)real;
        else
            room->number.real = real;
        return true;
    }
    struct integer_form form = integer_form_of(element);
    int64_t integer = room->number.integer = value->as.integer;
    return value->kind == CLRPEEK_EMBED_INTEGER && form.size && extend(integer, form) == integer &&
           (element != MONO_TYPE_BOOLEAN || integer <= 1);
}

static bool convert_object(MonoObject *object, MonoClass *class, void **pointer)
{
    bool is_struct = mono_class_is_valuetype(class);
    if (object ? !mono_object_isinst(object, class) : is_struct)
        return false;
    *pointer = is_struct ? mono_object_unbox(object) : object;
    return true;
}

int cp_value_to_mono(const struct clrpeek_embed_value *value, MonoType *type, size_t position,
                     struct cp_argument *room, void **pointer, struct clrpeek_error *error)
{
    MonoClass *class = mono_class_from_mono_type(type);
    if (mono_type_is_byref(type) || mono_class_is_nullable(class))
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "parameter %zu is ref, out or Nullable; use mono_runtime_invoke", position);
    MonoObject *object = NULL;
    if (value->kind == CLRPEEK_EMBED_OBJECT) {
        int status = clrpeek_handle_target(value->as.object, &object, error);
        if (status)
            return status;
    } else if (value->kind == CLRPEEK_EMBED_STRING && value->as.string) {
        object = (MonoObject *)mono_string_new(mono_domain_get(), value->as.string);
        if (!object)
            return cp_fail(error, CLRPEEK_INVALID, "argument %zu is not UTF-8", position);
    }
    room->object = object;

    bool fits = value->kind <= CLRPEEK_EMBED_OBJECT && !value->padding;
    if (value->kind == CLRPEEK_EMBED_INTEGER || value->kind == CLRPEEK_EMBED_REAL) {
        fits &= convert_number(value, element_of(type), room);
        *pointer = &room->number;
        if (element_of(type) == MONO_TYPE_PTR)
            memcpy(pointer, &room->number, sizeof(*pointer));
    } else {
        fits &= convert_object(object, class, pointer);
    }
    if (fits)
        return CLRPEEK_OK;
    CP_AUTO_MONO_FREE char *name = mono_type_get_name(type);
    return cp_fail(error, CLRPEEK_INVALID, "argument %zu does not fit a %s", position, name);
}

static const char *keep(char *text)
{
    return text && !cp_local_add((struct cp_local){.memory = text}, NULL) ? text : NULL;
}

const char *cp_local_text(const char *text)
{
    return keep(strdup(text));
}

/* Mono's own conversion fails on a lone surrogate, and stops at a NUL. */
const char *cp_local_string(MonoString *string)
{
    size_t count = (size_t)mono_string_length(string);
    char *whole = malloc(count * CP_UTF8_PER_UNIT + 1);
    if (whole)
        *cp_utf16_to_utf8(mono_string_chars(string), count, whole) = '\0';
    return keep(whole);
}

int cp_value_from_mono(MonoObject *object, MonoType *type, struct clrpeek_embed_value *value,
                       struct clrpeek_error *error)
{
    if (!object)
        return CLRPEEK_OK;
    int element = element_of(type);
    struct integer_form form = integer_form_of(element);
    if (form.size) {
        int64_t bits = 0;
        memcpy(&bits, mono_object_unbox(object), form.size);
        value->kind = CLRPEEK_EMBED_INTEGER;
        value->as.integer = extend(bits, form);
    } else if (element == MONO_TYPE_R4 || element == MONO_TYPE_R8) {
        const void *bits = mono_object_unbox(object);
        value->kind = CLRPEEK_EMBED_REAL;
        value->as.real = element == MONO_TYPE_R4 ? *(const float *)bits : *(const double *)bits;
    } else if (element == MONO_TYPE_STRING) {
        value->kind = CLRPEEK_EMBED_STRING;
        value->as.string = cp_local_string((MonoString *)object);
        return value->as.string ? CLRPEEK_OK : cp_fail_no_memory(error);
    } else {
        value->kind = CLRPEEK_EMBED_OBJECT;
        return clrpeek_handle_new(object, CLRPEEK_HANDLE_LOCAL, &value->as.object, error);
    }
    return CLRPEEK_OK;
}
