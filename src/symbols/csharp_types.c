#include "format/metadata.h"
#include "symbols/primitives.h"
#include "symbols/speller.h"

enum {
    ARITY_DIGITS_MAX = 5
};

/* A class with its generic arguments: `types` from a signature, or else `names`. */
struct instance {
    uint32_t token;
    uint32_t count;
    const struct cp_sig_type *types;
    struct cp_type_arguments names;
};

static void spell_type(struct cp_speller *speller, const struct cp_sig_type *type);

static void append(struct cp_speller *speller, const char *string)
{
    cp_text_append(speller->text, string);
}

/* Splits "List`1" into its bare name and its arity. */
static uint32_t split_arity(const char *stored, struct cp_name_part *bare)
{
    *bare = (struct cp_name_part){stored, strnlen(stored, CP_TEXT_MAX + 1)};
    const char *mark = memrchr(stored, '`', bare->length);
    size_t digits = mark ? strspn(mark + 1, "0123456789") : 0;
    if (!digits || digits > ARITY_DIGITS_MAX || mark[1 + digits] || mark == stored)
        return 0;
    bare->length = (size_t)(mark - stored);
    return (uint32_t)strtoul(mark + 1, NULL, 10);
}

struct cp_name_part cp_bare_type_name(const struct cp_metadata *metadata, uint32_t type)
{
    struct cp_name_part bare;
    split_arity(cp_metadata_type_name(metadata, type), &bare);
    return bare;
}

static void spell_argument(struct cp_speller *speller, const struct instance *instance,
                           uint32_t index)
{
    if (instance->types)
        spell_type(speller, &instance->types[index]);
    else
        cp_spell_generic_argument(speller, instance->token, instance->names, index, "!");
}

static void spell_argument_list(struct cp_speller *speller, const struct instance *instance,
                                uint32_t first, uint32_t end)
{
    if (first >= end)
        return;
    for (uint32_t i = first; i < end && !speller->text->failed; i++) {
        append(speller, i == first ? "<" : ", ");
        spell_argument(speller, instance, i);
    }
    append(speller, ">");
}

void cp_spell_generic_arguments(struct cp_speller *speller, uint32_t owner,
                                struct cp_type_arguments arguments, uint32_t first, uint32_t end)
{
    spell_argument_list(speller, &(struct instance){.token = owner, .names = arguments}, first,
                        end);
}

/* Spells `type`, which is the instance's class or one around it. Returns how many of the
 * arguments are then used. */
static uint32_t spell_nesting(struct cp_speller *speller, const struct instance *instance,
                              uint32_t type)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    struct cp_name_part name;
    uint32_t arity = split_arity(cp_metadata_type_name(metadata, type), &name);
    if (!cp_speller_require(speller, name.length && speller->depth < CP_SPELLER_DEPTH_MAX))
        return 0;

    speller->depth++;
    uint32_t enclosing = cp_metadata_enclosing_type(metadata, type), first = 0;
    if (enclosing) {
        first = spell_nesting(speller, instance, enclosing);
        append(speller, ".");
    }
    const char *name_space = cp_metadata_type_namespace(metadata, type);
    if (*name_space) {
        append(speller, name_space);
        append(speller, ".");
    }
    cp_text_append_bytes(speller->text, name.start, name.length);

    /* Only a definition has parameters to count; a reference has just its suffix. */
    uint32_t end = cp_token_table(type) == CP_TABLE_TYPE_DEF
                       ? cp_metadata_generic_count(metadata, type)
                       : first + arity;
    if (type == instance->token || end > instance->count)
        end = instance->count;
    spell_argument_list(speller, instance, first, end);
    speller->depth--;
    return (uint32_t)cp_max(first, end);
}

static struct instance instance_with_names(const struct cp_speller *speller, uint32_t type,
                                           struct cp_type_arguments names)
{
    return (struct instance){.token = type,
                             .count = cp_metadata_generic_count(speller->scope.metadata, type),
                             .names = names};
}

void cp_spell_class(struct cp_speller *speller, uint32_t type, struct cp_type_arguments arguments)
{
    struct instance instance = instance_with_names(speller, type, arguments);
    spell_nesting(speller, &instance, type);
}

/* False if C# has no short form for the class. */
static bool spell_short_form(struct cp_speller *speller, const struct instance *instance)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    if (strcmp(cp_metadata_type_namespace(metadata, instance->token), "System") != 0 ||
        cp_metadata_enclosing_type(metadata, instance->token))
        return false;
    const char *name = cp_metadata_type_name(metadata, instance->token);
    if (instance->count == 1 && strcmp(name, "Nullable`1") == 0) {
        spell_argument(speller, instance, 0);
        append(speller, "?");
        return true;
    }
    const struct cp_primitive *primitive = instance->count ? NULL : cp_primitive_of_class(name);
    if (primitive)
        append(speller, primitive->csharp);
    return primitive;
}

static void spell_type_spec(struct cp_speller *speller, uint32_t token)
{
    struct cp_sig_type type;
    if (cp_speller_decode_type_spec(speller, token, &type))
        spell_type(speller, &type);
}

static void spell_instance(struct cp_speller *speller, struct instance instance)
{
    if (cp_token_table(instance.token) == CP_TABLE_TYPE_SPEC && !instance.count)
        spell_type_spec(speller, instance.token);
    else if (!spell_short_form(speller, &instance))
        spell_nesting(speller, &instance, instance.token);
}

static void spell_handle(struct cp_speller *speller, uint64_t handle,
                         struct cp_type_arguments arguments)
{
    if (speller->scope.name_handle)
        speller->scope.name_handle(speller->scope.context, handle, arguments, speller->text);
    else
        append(speller, "?");
}

/* Only the definition knows where in its name each argument goes, so they are spelt first. */
static void spell_instance_of_handle(struct cp_speller *speller, const struct cp_sig_type *type)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    const char **names = cp_arena_new(&arena, const char *, type->argument_count);
    struct cp_text *whole = speller->text;
    whole->failed |= !names;
    for (uint32_t i = 0; i < type->argument_count && !whole->failed; i++) {
        CP_AUTO_TEXT struct cp_text name = {0};
        speller->text = &name;
        spell_type(speller, &type->arguments[i]);
        speller->text = whole;
        names[i] = cp_text_keep(&name, &arena);
        whole->failed = !names[i];
    }
    if (!whole->failed)
        spell_handle(speller, type->inner->handle,
                     (struct cp_type_arguments){names, type->argument_count});
}

static void spell_instantiation(struct cp_speller *speller, const struct cp_sig_type *type)
{
    struct instance instance = {
        .token = type->inner->token, .count = type->argument_count, .types = type->arguments};
    if (type->inner->element == CP_ELEMENT_INTERNAL)
        spell_instance_of_handle(speller, type);
    else
        spell_instance(speller, instance);
}

static bool is_array(const struct cp_sig_type *type)
{
    return type->element == CP_ELEMENT_SZARRAY || type->element == CP_ELEMENT_ARRAY;
}

void cp_name_brackets(struct cp_text *text, uint64_t rank)
{
    cp_text_append(text, rank == 1 ? "[*" : "[");
    for (uint64_t i = 1; i < rank && !text->failed; i++)
        cp_text_append(text, ",");
    cp_text_append(text, "]");
}

/* C# puts the outermost brackets first: an `int[][,]` is a vector of matrices. */
static void spell_array(struct cp_speller *speller, const struct cp_sig_type *type)
{
    const struct cp_sig_type *element = type;
    while (is_array(element))
        element = element->inner;
    spell_type(speller, element);
    for (; type != element; type = type->inner)
        cp_name_brackets(speller->text, type->element == CP_ELEMENT_ARRAY ? type->number : 0);
}

static void spell_function_pointer(struct cp_speller *speller, const struct cp_sig_method *method)
{
    static const char *const conventions[] = {
        [CP_CONVENTION_CDECL] = " unmanaged[Cdecl]",
        [CP_CONVENTION_STDCALL] = " unmanaged[Stdcall]",
        [CP_CONVENTION_THISCALL] = " unmanaged[Thiscall]",
        [CP_CONVENTION_FASTCALL] = " unmanaged[Fastcall]",
        [CP_CONVENTION_UNMANAGED] = " unmanaged",
    };
    append(speller, "delegate*");
    if (method->convention < CP_COUNT_OF(conventions) && conventions[method->convention])
        append(speller, conventions[method->convention]);
    append(speller, "<");
    for (uint32_t i = 0; i < method->parameter_count && !speller->text->failed; i++) {
        spell_type(speller, &method->parameters[i]);
        append(speller, ", ");
    }
    spell_type(speller, &method->result);
    append(speller, ">");
}

static void spell_primitive(struct cp_speller *speller, enum cp_element_type element)
{
    const struct cp_primitive *primitive = cp_primitive_of(element);
    if (cp_speller_require(speller, primitive))
        append(speller, primitive->csharp);
}

static void spell_type(struct cp_speller *speller, const struct cp_sig_type *type)
{
    if (!cp_speller_require(speller, speller->depth < CP_SPELLER_DEPTH_MAX))
        return;
    speller->depth++;
    switch (type->element) {
    case CP_ELEMENT_PTR:
        spell_type(speller, type->inner);
        append(speller, "*");
        break;
    case CP_ELEMENT_BYREF:
        append(speller, "ref ");
        spell_type(speller, type->inner);
        break;
    case CP_ELEMENT_VALUETYPE:
    case CP_ELEMENT_CLASS:
        spell_instance(speller,
                       instance_with_names(speller, type->token, (struct cp_type_arguments){0}));
        break;
    case CP_ELEMENT_GENERICINST:
        spell_instantiation(speller, type);
        break;
    case CP_ELEMENT_VAR:
    case CP_ELEMENT_MVAR:
        cp_spell_variable(speller, type);
        break;
    case CP_ELEMENT_ARRAY:
    case CP_ELEMENT_SZARRAY:
        spell_array(speller, type);
        break;
    case CP_ELEMENT_FNPTR:
        spell_function_pointer(speller, type->method);
        break;
    case CP_ELEMENT_INTERNAL:
        spell_handle(speller, type->handle, (struct cp_type_arguments){0});
        break;
    default:
        spell_primitive(speller, type->element);
    }
    speller->depth--;
}

static const char *passing_keyword(const struct cp_metadata *metadata, uint32_t parameter)
{
    uint32_t direction =
        cp_metadata_cell(metadata, CP_COLUMN_PARAM_FLAGS, cp_token_row(parameter)) &
        (CP_PARAM_IN | CP_PARAM_OUT);
    if (direction == CP_PARAM_OUT)
        return "out ";
    if (direction != CP_PARAM_IN)
        return "ref ";
    /* The flag alone may be just `[In] ref`, as in interop code. */
    if (cp_metadata_find_attribute(metadata, parameter, CP_COMPILER_SERVICES, "IsReadOnlyAttribute")
            .data)
        return "in ";
    if (cp_metadata_find_attribute(metadata, parameter, CP_COMPILER_SERVICES,
                                   "RequiresLocationAttribute")
            .data)
        return "ref readonly ";
    return "ref ";
}

void cp_spell_parameter(struct cp_speller *speller, const struct cp_sig_method *signature,
                        uint32_t index, uint32_t method)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    const struct cp_sig_type *type = &signature->parameters[index];
    if (type->element == CP_ELEMENT_BYREF) {
        append(speller, passing_keyword(metadata, cp_metadata_parameter(metadata, method, index)));
        type = type->inner;
    }
    spell_type(speller, type);
}

void cp_spell_parameters(struct cp_speller *speller, const struct cp_sig_method *signature,
                         uint32_t count, uint32_t method)
{
    append(speller, "(");
    for (uint32_t i = 0; i < count && !speller->text->failed; i++) {
        if (i)
            append(speller, ", ");
        cp_spell_parameter(speller, signature, i, method);
    }
    if (signature->convention == CP_CONVENTION_VARARG)
        append(speller, count ? ", __arglist" : "__arglist");
    append(speller, ")");
}

void cp_name_type_def(struct cp_text *text, const struct cp_name_scope *scope, uint32_t token)
{
    CP_AUTO_SPELLER struct cp_speller speller = cp_speller_over(text, scope);
    spell_instance(&speller, instance_with_names(&speller, token, scope->type_arguments));
}

void cp_name_sig_type(struct cp_text *text, const struct cp_name_scope *scope,
                      const struct cp_sig_type *type)
{
    CP_AUTO_SPELLER struct cp_speller speller = cp_speller_over(text, scope);
    spell_type(&speller, type);
}

void cp_name_parameters(struct cp_text *text, const struct cp_name_scope *scope,
                        const struct cp_sig_method *method)
{
    CP_AUTO_SPELLER struct cp_speller speller = cp_speller_over(text, scope);
    cp_spell_parameters(&speller, method, method->fixed_count, 0);
}
