#include "symbols/assembly.h"
#include "symbols/origins.h"
#include "symbols/speller.h"

/* A lambda's state machine in a method is three deep; only damaged metadata goes on. */
enum {
    ORIGIN_DEPTH_MAX = 8
};

struct method {
    uint32_t token, type;
    struct cp_type_arguments type_arguments, own_arguments;
};

static void spell_method(struct cp_speller *speller, const struct method *method);

static struct cp_type_arguments arguments_after(struct cp_type_arguments arguments, size_t skipped)
{
    if (skipped >= arguments.count)
        return (struct cp_type_arguments){0};
    return (struct cp_type_arguments){arguments.names + skipped, arguments.count - skipped};
}

/* Generated code repeats the generic parameters of the user's type and then of the user's method,
 * on its own type or on itself. Laid end to end, its arguments are therefore the origin's. */
static struct cp_type_arguments all_arguments(struct cp_speller *speller,
                                              const struct method *method)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    size_t of_type = cp_metadata_generic_count(metadata, method->type);
    size_t count = of_type + method->own_arguments.count;
    const char **names =
        count <= CP_TEXT_MAX ? cp_arena_new(&speller->arena, const char *, count) : NULL;
    if (!names) {
        speller->text->failed = true;
        return (struct cp_type_arguments){0};
    }
    for (size_t i = 0; i < cp_min(of_type, method->type_arguments.count); i++)
        names[i] = method->type_arguments.names[i];
    for (size_t i = 0; i < method->own_arguments.count; i++)
        names[of_type + i] = method->own_arguments.names[i];
    return (struct cp_type_arguments){names, count};
}

static void spell_owner_type(struct cp_speller *speller, uint32_t type,
                             struct cp_type_arguments arguments)
{
    /* C# 9 hid the class of top-level statements too. */
    if (strcmp(cp_metadata_type_name(speller->scope.metadata, type), "<Program>$") == 0)
        cp_text_append(speller->text, "Program");
    else
        cp_spell_class(speller, type, arguments);
    cp_text_append(speller->text, ".");
}

static void spell_member_name(struct cp_speller *speller, uint32_t type, struct cp_name_part name)
{
    bool is_static_constructor = cp_name_is(name, ".cctor");
    if (is_static_constructor)
        cp_text_append(speller->text, "static ");
    if (is_static_constructor || cp_name_is(name, ".ctor"))
        name = cp_bare_type_name(speller->scope.metadata, type);
    else if (cp_generated_name_parse(name).kind == CP_GENERATED_MAIN)
        name = cp_name_whole("Main");
    if (cp_speller_require(speller, name.length))
        cp_text_append_bytes(speller->text, name.start, name.length);
}

/* A local function gets the variables that it captures in structs, passed last by reference. */
static bool is_closure_parameter(const struct cp_metadata *metadata, const struct cp_sig_type *type)
{
    if (type->element != CP_ELEMENT_BYREF)
        return false;
    type = type->inner->element == CP_ELEMENT_GENERICINST ? type->inner->inner : type->inner;
    struct cp_name_part name = cp_name_whole(cp_metadata_type_name(metadata, type->token));
    return cp_generated_name_parse(name).kind == CP_GENERATED_CLOSURE;
}

/* The generic arguments, without the first `inherited`, and the parameters. */
static void spell_signature(struct cp_speller *speller, const struct method *method,
                            uint32_t inherited)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    struct cp_span blob = cp_metadata_method_signature(metadata, method->token);
    struct cp_sig_method signature;
    if (!cp_speller_afford(speller, blob) ||
        !cp_speller_require(speller, !cp_sig_decode_method(blob, &speller->arena, &signature)))
        return;
    cp_spell_generic_arguments(speller, method->token, method->own_arguments, inherited,
                               signature.generic_count);

    uint32_t count = signature.fixed_count;
    while (count && is_closure_parameter(metadata, &signature.parameters[count - 1]))
        count--;
    speller->scope.type = method->type;
    speller->scope.method = method->token;
    speller->scope.type_arguments = method->type_arguments;
    speller->scope.method_arguments = method->own_arguments;
    cp_spell_parameters(speller, &signature, count, method->token);
}

static void spell_origin(struct cp_speller *speller, struct cp_origin origin,
                         const struct method *generated)
{
    struct cp_type_arguments arguments = all_arguments(speller, generated);
    if (!origin.method) {
        spell_owner_type(speller, origin.type, arguments);
        spell_member_name(speller, origin.type, origin.name);
        return;
    }
    size_t of_type = cp_metadata_generic_count(speller->scope.metadata, origin.type);
    spell_method(speller, &(struct method){origin.method, origin.type, arguments,
                                           arguments_after(arguments, of_type)});
}

/* How many of a local function's generic parameters only repeat those of its origin. */
static uint32_t inherited_count(const struct cp_metadata *metadata, const struct method *function,
                                struct cp_origin origin)
{
    if (!origin.method)
        return UINT32_MAX;
    uint32_t repeated = cp_metadata_generic_count(metadata, origin.type) +
                        cp_metadata_generic_count(metadata, origin.method);
    return repeated -
           (uint32_t)cp_min(repeated, cp_metadata_generic_count(metadata, function->type));
}

/* False, having spelt nothing, if the origin is not known. */
static bool spell_nested_function(struct cp_speller *speller, const struct method *method,
                                  struct cp_generated_name name)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    struct cp_origin origin = cp_origin_of_function(cp_assembly_origins(metadata), method->token);
    if (!origin.type)
        return false;
    spell_origin(speller, origin, method);
    if (name.kind == CP_GENERATED_LAMBDA) {
        cp_text_append(speller->text, "+lambda");
        spell_signature(speller, method, UINT32_MAX);
    } else {
        cp_text_append(speller->text, "+");
        cp_text_append_bytes(speller->text, name.local_function.start, name.local_function.length);
        spell_signature(speller, method, inherited_count(metadata, method, origin));
    }
    return true;
}

static const char *state_machine_role(const char *member_name)
{
    if (cp_generated_name_parse(cp_name_whole(member_name)).kind == CP_GENERATED_FINALLY)
        return "finally";
    if (strcmp(member_name, ".ctor") == 0)
        return "new";
    const char *dot = strrchr(member_name, '.'); /* after the name of an interface */
    return dot ? dot + 1 : member_name;
}

static bool spell_state_machine_member(struct cp_speller *speller, const struct method *method,
                                       const char *name)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    struct cp_origin origin =
        cp_origin_of_state_machine(cp_assembly_origins(metadata), method->type);
    if (!origin.type)
        return false;
    spell_origin(speller, origin, method);
    if (strcmp(name, "MoveNext") == 0)
        return true;

    cp_text_append(speller->text, "+");
    cp_text_append(speller->text, state_machine_role(name));
    spell_signature(speller, method, 0);
    return true;
}

/* No attribute ties these to a method, so the binding's parameters are left out. A stage of a pipe
 * has a description in place of a binding. */
static bool spell_fsharp(struct cp_speller *speller, const struct method *method, const char *name,
                         const char *type_name)
{
    struct cp_name_part owner = cp_fsharp_owner(cp_name_whole(type_name));
    bool is_body = strcmp(name, "MoveNext") == 0 || strcmp(name, "GenerateNext") == 0;
    uint32_t module =
        owner.length ? cp_metadata_enclosing_type(speller->scope.metadata, method->type) : 0;
    if (!module || (!is_body && strcmp(name, "Invoke") != 0))
        return false;
    spell_owner_type(speller, module, (struct cp_type_arguments){0});
    bool is_named = !memchr(owner.start, ' ', owner.length) && !cp_name_is(owner, "clo");
    if (is_named)
        cp_text_append_bytes(speller->text, owner.start, owner.length);
    if (is_named && is_body)
        return true;
    cp_text_append(speller->text, is_named ? "+lambda" : "lambda");
    spell_signature(speller, method, UINT32_MAX);
    return true;
}

static bool spell_generated(struct cp_speller *speller, const struct method *method,
                            const char *name)
{
    struct cp_generated_name parsed = cp_generated_name_parse(cp_name_whole(name));
    if (cp_generated_is_function(parsed.kind))
        return spell_nested_function(speller, method, parsed);

    const char *type_name = cp_metadata_type_name(speller->scope.metadata, method->type);
    if (cp_generated_name_parse(cp_name_whole(type_name)).kind == CP_GENERATED_STATE_MACHINE)
        return spell_state_machine_member(speller, method, name);
    return spell_fsharp(speller, method, name, type_name);
}

static void spell_method(struct cp_speller *speller, const struct method *method)
{
    const char *name = cp_metadata_method_name(speller->scope.metadata, method->token);
    if (!cp_speller_require(speller, *name && speller->depth < ORIGIN_DEPTH_MAX))
        return;
    speller->depth++;
    if (!spell_generated(speller, method, name)) {
        spell_owner_type(speller, method->type, method->type_arguments);
        spell_member_name(speller, method->type,
                          (struct cp_name_part){name, strnlen(name, CP_TEXT_MAX + 1)});
        spell_signature(speller, method, 0);
    }
    speller->depth--;
}

void cp_name_method_def(struct cp_text *text, const struct cp_name_scope *scope, uint32_t token)
{
    CP_AUTO_SPELLER struct cp_speller speller = cp_speller_over(text, scope);
    uint32_t type = cp_metadata_declaring_type(speller.scope.metadata, token);
    spell_method(&speller,
                 &(struct method){token, type, scope->type_arguments, scope->method_arguments});
}
