#include "symbols/closed_type.h"

#include "symbols/primitives.h"

bool cp_definition_is(struct cp_definition definition, const char *name_space, const char *name)
{
    return strcmp(cp_metadata_type_name(definition.metadata, definition.token), name) == 0 &&
           strcmp(cp_metadata_type_namespace(definition.metadata, definition.token), name_space) ==
               0;
}

static bool extends_system_class(struct cp_definition definition, const char *name)
{
    definition.token = cp_metadata_cell_token(definition.metadata, CP_COLUMN_TYPE_DEF_EXTENDS,
                                              cp_token_row(definition.token));
    return cp_definition_is(definition, "System", name);
}

bool cp_definition_is_enum(struct cp_definition definition)
{
    return extends_system_class(definition, "Enum");
}

struct cp_closed_type cp_close_definition(struct cp_definition definition,
                                          struct cp_closed_types arguments)
{
    if (!cp_definition_is_enum(definition) && (!extends_system_class(definition, "ValueType") ||
                                               cp_definition_is(definition, "System", "Enum")))
        return CP_CLOSED_REFERENCE;

    const struct cp_primitive *primitive =
        cp_primitive_of_class(cp_metadata_type_name(definition.metadata, definition.token));
    if (primitive && primitive->size &&
        cp_definition_is(definition, "System", primitive->system_name))
        return (struct cp_closed_type){.element = primitive->element};

    struct cp_closed_type closed = {CP_ELEMENT_VALUETYPE, false, definition, arguments};
    for (uint32_t i = 0; i < arguments.count; i++)
        closed.mentions_reference |= arguments.items[i].mentions_reference;
    return closed;
}

static cp_status close_value_type(const struct cp_type_resolver *resolver,
                                  const struct cp_type_context *context,
                                  const struct cp_sig_type *type, struct cp_closed_type *closed)
{
    struct cp_closed_type *arguments =
        cp_arena_new(resolver->arena, struct cp_closed_type, type->argument_count);
    if (!arguments)
        return cp_fail_no_memory(resolver->error);
    struct cp_definition definition;
    cp_status status = cp_references_resolve_type(resolver->references, context->metadata,
                                                  type->inner ? type->inner->token : type->token,
                                                  &definition, resolver->error);
    for (uint32_t i = 0; i < type->argument_count && !status; i++)
        status = cp_close_type(resolver, context, &type->arguments[i], &arguments[i]);
    if (!status)
        *closed = cp_close_definition(definition,
                                      (struct cp_closed_types){arguments, type->argument_count});
    return status;
}

static cp_status close_typed_reference(const struct cp_type_resolver *resolver,
                                       const struct cp_metadata *from,
                                       struct cp_closed_type *closed)
{
    const struct cp_metadata *core;
    *closed = (struct cp_closed_type){.element = CP_ELEMENT_VALUETYPE};
    cp_status status =
        cp_references_core_library(resolver->references, from, &core, resolver->error);
    return status ? status
                  : cp_references_find_type(resolver->references, core, "System", "TypedReference",
                                            &closed->definition, resolver->error);
}

static cp_status close_variable(struct cp_closed_types arguments, uint32_t index,
                                struct cp_closed_type *closed, struct clrpeek_error *error)
{
    if (index >= arguments.count)
        return cp_fail(error, CLRPEEK_CORRUPT,
                       "a signature uses a generic parameter that its "
                       "owner lacks");
    *closed = arguments.items[index];
    return CLRPEEK_OK;
}

cp_status cp_close_type(const struct cp_type_resolver *resolver,
                        const struct cp_type_context *context, const struct cp_sig_type *type,
                        struct cp_closed_type *closed)
{
    *closed = CP_CLOSED_REFERENCE;
    switch (type->element == CP_ELEMENT_GENERICINST ? type->inner->element : type->element) {
    case CP_ELEMENT_STRING:
    case CP_ELEMENT_OBJECT:
    case CP_ELEMENT_CLASS:
    case CP_ELEMENT_ARRAY:
    case CP_ELEMENT_SZARRAY:
        return CLRPEEK_OK;
    case CP_ELEMENT_VALUETYPE:
        return close_value_type(resolver, context, type, closed);
    case CP_ELEMENT_TYPEDBYREF:
        return close_typed_reference(resolver, context->metadata, closed);
    case CP_ELEMENT_VAR:
        return close_variable(context->type_arguments, type->number, closed, resolver->error);
    case CP_ELEMENT_MVAR:
        return close_variable(context->method_arguments, type->number, closed, resolver->error);
    case CP_ELEMENT_INTERNAL:
        return cp_fail(resolver->error, CLRPEEK_CORRUPT, "a signature names a type by its address");
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_FNPTR:
        *closed = (struct cp_closed_type){.element = CP_ELEMENT_I};
        return CLRPEEK_OK;
    default:
        *closed = (struct cp_closed_type){.element = type->element};
        return CLRPEEK_OK;
    }
}
