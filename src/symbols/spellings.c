#include "symbols/spellings.h"

#include "symbols/primitives.h"
#include "symbols/speller.h"

/* Reflection and Mono both write a type from the inside out, with the stored names of classes. */
static const struct dialect {
    bool is_mono, has_namespaces;
    bool own_name_only; /* as Type.Name: no outer classes, and no generic arguments */
    const char *nesting, *open, *comma, *close;
} MONO = {true, true, false, "/", "<", ", ", ">"},
  MONO_SHORT = {true, false, false, "/", "<", ", ", ">"},
  REFLECTION = {false, true, false, "+", "[", ",", "]"},
  REFLECTION_NAME = {false, false, true, "+", "[", ",", "]"};

static void spell_type(struct cp_speller *speller, const struct dialect *dialect,
                       const struct cp_sig_type *type);

static void append(struct cp_speller *speller, const char *string)
{
    cp_text_append(speller->text, string);
}

static void spell_class(struct cp_speller *speller, const struct dialect *dialect, uint32_t token)
{
    const struct cp_metadata *metadata = speller->scope.metadata;
    if (cp_token_table(token) == CP_TABLE_TYPE_SPEC) {
        struct cp_sig_type type;
        if (cp_speller_decode_type_spec(speller, token, &type))
            spell_type(speller, dialect, &type);
        return;
    }
    const char *name = cp_metadata_type_name(metadata, token);
    if (!cp_speller_require(speller, *name && speller->depth < CP_SPELLER_DEPTH_MAX))
        return;
    uint32_t enclosing = dialect->own_name_only ? 0 : cp_metadata_enclosing_type(metadata, token);
    if (enclosing) {
        speller->depth++;
        spell_class(speller, dialect, enclosing);
        speller->depth--;
        append(speller, dialect->nesting);
    }
    const char *name_space = cp_metadata_type_namespace(metadata, token);
    if (dialect->has_namespaces && *name_space) {
        append(speller, name_space);
        append(speller, ".");
    }
    append(speller, name);
}

static void spell_list(struct cp_speller *speller, const struct dialect *dialect,
                       const struct cp_sig_type *types, uint32_t count, const char *comma)
{
    for (uint32_t i = 0; i < count && !speller->text->failed; i++) {
        append(speller, i ? comma : "");
        spell_type(speller, dialect, &types[i]);
    }
}

static void spell_primitive(struct cp_speller *speller, const struct dialect *dialect,
                            enum cp_element_type element)
{
    const struct cp_primitive *primitive = cp_primitive_of(element);
    if (!cp_speller_require(speller, primitive))
        return;
    if (!dialect->is_mono && dialect->has_namespaces)
        append(speller, "System.");
    append(speller, dialect->is_mono ? primitive->mono : primitive->system_name);
}

static void spell_array(struct cp_speller *speller, const struct dialect *dialect,
                        const struct cp_sig_type *type)
{
    /* Mono keeps only the class of an element, and so loses its modifiers. */
    struct cp_sig_type element = *type->inner;
    element.modifiers = (struct cp_span){0};
    spell_type(speller, dialect, &element);
    uint32_t rank = type->element == CP_ELEMENT_ARRAY ? type->number : 0;
    cp_name_brackets(speller->text, rank == 1 && dialect->is_mono ? 0 : rank);
}

static void spell_function_pointer(struct cp_speller *speller, const struct dialect *dialect,
                                   const struct cp_sig_method *method)
{
    if (dialect->is_mono) {
        append(speller, "*()");
        return;
    }
    spell_type(speller, dialect, &method->result);
    append(speller, "(");
    spell_list(speller, dialect, method->parameters, method->parameter_count, ", ");
    append(speller, ")");
}

static void spell_modifiers(struct cp_speller *speller, const struct dialect *dialect,
                            struct cp_span modifiers)
{
    bool required;
    for (uint32_t token; dialect->is_mono && !speller->text->failed &&
                         (token = cp_sig_next_modifier(&modifiers, &required));) {
        append(speller, required ? " modreq(" : " modopt(");
        spell_class(speller, dialect, token);
        append(speller, ")");
    }
}

static void spell_type(struct cp_speller *speller, const struct dialect *dialect,
                       const struct cp_sig_type *type)
{
    if (!cp_speller_require(speller, speller->depth < CP_SPELLER_DEPTH_MAX))
        return;
    speller->depth++;
    switch (type->element) {
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_BYREF:
        spell_type(speller, dialect, type->inner);
        append(speller, type->element == CP_ELEMENT_PTR ? "*" : "");
        break;
    case CP_ELEMENT_VALUETYPE:
    case CP_ELEMENT_CLASS:
        spell_class(speller, dialect, type->token);
        break;
    case CP_ELEMENT_GENERICINST:
        spell_class(speller, dialect, type->inner->token);
        if (dialect->own_name_only)
            break;
        append(speller, dialect->open);
        spell_list(speller, dialect, type->arguments, type->argument_count, dialect->comma);
        append(speller, dialect->close);
        break;
    case CP_ELEMENT_VAR:
    case CP_ELEMENT_MVAR:
        cp_spell_variable(speller, type);
        break;
    case CP_ELEMENT_ARRAY:
    case CP_ELEMENT_SZARRAY:
        spell_array(speller, dialect, type);
        break;
    case CP_ELEMENT_FNPTR:
        spell_function_pointer(speller, dialect, type->method);
        break;
    default:
        spell_primitive(speller, dialect, type->element);
    }
    spell_modifiers(speller, dialect, type->modifiers);
    append(speller, type->element == CP_ELEMENT_BYREF ? "&" : "");
    speller->depth--;
}

static const struct dialect *dialect_of(enum clrpeek_spelling spelling)
{
    if (spelling == CLRPEEK_SPELLING_REFLECTION)
        return &REFLECTION;
    return spelling == CLRPEEK_SPELLING_MONO ? &MONO : &MONO_SHORT;
}

static struct cp_speller speller_for(struct cp_text *text, const struct cp_method_def *method)
{
    return cp_speller_over(text, &(struct cp_name_scope){.metadata = method->metadata,
                                                         .type = method->type,
                                                         .method = method->token});
}

/* `Add[T,U]` */
static void spell_reflection_name(struct cp_speller *speller, const struct cp_method_def *method)
{
    append(speller, cp_metadata_method_name(method->metadata, method->token));
    uint32_t count = method->signature.generic_count;
    for (uint32_t i = 0; i < count && !speller->text->failed; i++) {
        append(speller, i ? "," : "[");
        cp_spell_generic_argument(speller, method->token, (struct cp_type_arguments){0}, i, "!!");
    }
    append(speller, count ? "]" : "");
}

/* MethodBase.ToString() shortens whatever is made of a number or of a nested class. */
static void spell_reflection_brief(struct cp_speller *speller, const struct cp_sig_type *type)
{
    const struct cp_sig_type *root = type;
    while (root->inner)
        root = root->inner;
    bool is_short = root->token ? cp_metadata_enclosing_type(speller->scope.metadata, root->token)
                                : root->element != CP_ELEMENT_STRING &&
                                      root->element != CP_ELEMENT_OBJECT &&
                                      root->element != CP_ELEMENT_FNPTR;
    spell_type(speller, is_short ? &REFLECTION_NAME : &REFLECTION, type);
}

static void spell_reflection_signature(struct cp_speller *speller,
                                       const struct cp_method_def *method)
{
    const struct cp_sig_method *signature = &method->signature;
    spell_reflection_brief(speller, &signature->result);
    append(speller, " ");
    spell_reflection_name(speller, method);
    append(speller, "(");
    for (uint32_t i = 0; i < signature->parameter_count && !speller->text->failed; i++) {
        const struct cp_sig_type *type = &signature->parameters[i];
        bool by_reference = type->element == CP_ELEMENT_BYREF;
        append(speller, i ? ", " : "");
        spell_reflection_brief(speller, by_reference ? type->inner : type);
        append(speller, by_reference ? " ByRef" : "");
    }
    if (signature->convention == CP_CONVENTION_VARARG)
        append(speller, signature->parameter_count ? ", ..." : "...");
    append(speller, ")");
}

static void spell_declaration(struct cp_speller *speller, const struct cp_method_def *method)
{
    const struct cp_sig_method *signature = &method->signature;
    append(speller, signature->has_this ? "" : "static ");
    cp_name_sig_type(speller->text, &speller->scope, &signature->result);
    append(speller, " ");
    append(speller, cp_metadata_method_name(method->metadata, method->token));
    cp_spell_generic_arguments(speller, method->token, (struct cp_type_arguments){0}, 0,
                               signature->generic_count);
    append(speller, "(");
    for (uint32_t i = 0; i < signature->parameter_count && !speller->text->failed; i++) {
        const char *name = cp_metadata_parameter_name(method->metadata, method->token, i);
        append(speller, i ? ", " : "");
        cp_spell_parameter(speller, signature, i, method->token);
        append(speller, *name ? " " : "");
        append(speller, name);
    }
    if (signature->convention == CP_CONVENTION_VARARG)
        append(speller, signature->parameter_count ? ", __arglist" : "__arglist");
    append(speller, ")");
}

cp_status cp_method_def_read(const struct cp_metadata *metadata, uint32_t token,
                             struct cp_arena *arena, struct cp_method_def *method)
{
    *method = (struct cp_method_def){
        .metadata = metadata, .type = cp_metadata_declaring_type(metadata, token), .token = token};
    struct cp_span blob = cp_metadata_method_signature(metadata, token);
    /* No text could hold its name. */
    if (blob.size > CP_TEXT_MAX)
        return CLRPEEK_LIMIT;
    return cp_sig_decode_method(blob, arena, &method->signature);
}

void cp_spell_full_name(struct cp_text *text, enum clrpeek_spelling spelling,
                        const struct cp_method_def *method)
{
    CP_AUTO_SPELLER struct cp_speller speller = speller_for(text, method);
    if (spelling == CLRPEEK_SPELLING_CSHARP) {
        cp_name_method_def(text, &speller.scope, method->token);
        return;
    }
    const struct dialect *dialect = dialect_of(spelling);
    spell_class(&speller, dialect->is_mono ? &MONO : &REFLECTION, method->type);
    append(&speller, dialect->is_mono ? ":" : ".");
    if (dialect->is_mono)
        append(&speller, cp_metadata_method_name(method->metadata, method->token));
    else
        spell_reflection_name(&speller, method);
    append(&speller, dialect->is_mono ? " (" : "(");
    spell_list(&speller, dialect, method->signature.parameters, method->signature.parameter_count,
               dialect->is_mono ? "," : ", ");
    append(&speller, ")");
}

void cp_spell_signature(struct cp_text *text, enum clrpeek_spelling spelling,
                        const struct cp_method_def *method)
{
    CP_AUTO_SPELLER struct cp_speller speller = speller_for(text, method);
    append(&speller, "");
    if (spelling == CLRPEEK_SPELLING_CSHARP)
        spell_declaration(&speller, method);
    else if (spelling == CLRPEEK_SPELLING_REFLECTION)
        spell_reflection_signature(&speller, method);
    else
        spell_list(&speller, dialect_of(spelling), method->signature.parameters,
                   method->signature.parameter_count, ",");
}

void cp_spell_result_type(struct cp_text *text, enum clrpeek_spelling spelling,
                          const struct cp_method_def *method)
{
    CP_AUTO_SPELLER struct cp_speller speller = speller_for(text, method);
    if (spelling == CLRPEEK_SPELLING_CSHARP)
        cp_name_sig_type(text, &speller.scope, &method->signature.result);
    else
        spell_type(&speller, dialect_of(spelling), &method->signature.result);
}

void cp_spell_parameter_type(struct cp_text *text, enum clrpeek_spelling spelling,
                             const struct cp_method_def *method, uint32_t index)
{
    CP_AUTO_SPELLER struct cp_speller speller = speller_for(text, method);
    if (spelling == CLRPEEK_SPELLING_CSHARP)
        cp_spell_parameter(&speller, &method->signature, index, method->token);
    else
        spell_type(&speller, dialect_of(spelling), &method->signature.parameters[index]);
}

void cp_spell_mono_class(struct cp_text *text, const struct cp_metadata *metadata, uint32_t type)
{
    CP_AUTO_SPELLER struct cp_speller speller =
        cp_speller_over(text, &(struct cp_name_scope){.metadata = metadata});
    spell_class(&speller, &MONO, type);
}
