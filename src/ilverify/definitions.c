/* What a runtime checks as it loads a type (ECMA-335 II.22.15, 20, 26 and 37). */
#include "format/il.h"
#include "ilverify/metadata_checks.h"

static void check_generic_parameters(struct cp_il_worker *worker, uint32_t owner, uint32_t count)
{
    const struct cp_metadata *metadata = worker->metadata;
    struct cp_rows rows = cp_metadata_find(metadata, CP_COLUMN_GENERIC_PARAM_OWNER, owner);
    bool numbered = rows.count == count;
    for (uint32_t i = 0; i < rows.count && numbered; i++) {
        uint32_t parameter = cp_rows_token(&rows, i);
        numbered = cp_metadata_cell(metadata, CP_COLUMN_GENERIC_PARAM_NUMBER,
                                    cp_token_row(parameter)) == i;
        struct cp_rows constraints =
            cp_metadata_find(metadata, CP_COLUMN_CONSTRAINT_OWNER, parameter);
        for (uint32_t j = 0; j < constraints.count; j++) {
            struct cp_il_fault fault =
                cp_il_type_fault(worker, cp_il_constraint(worker, &constraints, j));
            cp_il_report_row(worker, owner, fault);
        }
    }
    cp_il_require(worker, numbered, CP_RULE_GENERIC_PARAMETER, owner, NULL);
}

static bool derives_from_itself(struct cp_il_worker *worker, struct cp_il_type *type)
{
    for (struct cp_il_type *base = cp_il_base_of(worker, type); base;
         base = cp_il_base_of(worker, base)) {
        if (base == worker->damaged || cp_il_same_definition(base, type))
            return true;
    }
    return false;
}

static void check_base(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    struct cp_il_type *base = cp_il_base_of(worker, type);
    const char *expected = NULL;
    if (type->flags & CP_TYPE_INTERFACE)
        expected = base && base->element != CP_ELEMENT_OBJECT ? "none, for an interface" : NULL;
    else if (!base)
        expected =
            type->element != CP_ELEMENT_OBJECT && cp_token_row(token) != 1 ? "a class" : NULL;
    else if (derives_from_itself(worker, type))
        expected = "a sound class that does not derive from this one";
    else if (base->flags & (CP_TYPE_SEALED | CP_TYPE_INTERFACE) ||
             base->parts.count < base->arity ||
             (base->element && !base->flags && !base->definition.token))
        expected = "a class that is not sealed";
    else if (cp_il_is_system(base, "Array"))
        expected = "a class that is not the runtime's own";
    else if (cp_il_is_system(base, "MulticastDelegate") &&
             !(cp_il_namesakes(worker, type->definition, "Invoke", false) &&
               cp_il_namesakes(worker, type->definition, ".ctor", false)))
        expected = "a delegate to have a constructor and Invoke";
    if (expected)
        cp_il_report_row(worker, token,
                         (struct cp_il_fault){CP_RULE_BASE_TYPE, expected,
                                              base ? cp_il_type_name(worker, base) : "none"});
    else if (base)
        cp_il_report_row(worker, token, cp_il_type_fault(worker, base));
}

static void check_interfaces(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    struct cp_il_types interfaces = cp_il_interfaces_of(worker, type);
    for (uint32_t i = 0; i < interfaces.count; i++) {
        struct cp_il_type *interface = interfaces.items[i];
        if (cp_il_report_row(worker, token, cp_il_type_fault(worker, interface)) ||
            !interface->element)
            continue;
        if (!(interface->flags & CP_TYPE_INTERFACE) || cp_il_same_definition(interface, type))
            cp_il_report_row(worker, token,
                             (struct cp_il_fault){CP_RULE_INTERFACE,
                                                  .found = cp_il_type_name(worker, interface)});
    }
}

static void check_nesting(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    uint32_t outer = cp_metadata_enclosing_type(worker->metadata, token);
    bool says_nested = (type->flags & CP_TYPE_VISIBILITY_MASK) >= CP_TYPE_NESTED_PUBLIC;
    bool agrees = says_nested == (outer != 0);
    for (unsigned depth = 0; outer && outer != token && depth < CP_IL_DEPTH_MAX; depth++) {
        cp_il_spend(worker, 1);
        outer = cp_metadata_enclosing_type(worker->metadata, outer);
    }
    cp_il_require(worker, agrees && outer != token, CP_RULE_NESTING, token, NULL);
}

/* Custom modifiers tell members apart, so the blobs are compared and not the types. */
static void check_unique(struct cp_il_worker *worker, uint32_t token, struct cp_il_member *member)
{
    if ((member->flags & CP_ACCESS_MASK) == CP_ACCESS_COMPILER)
        return;
    enum cp_column column =
        member->is_field ? CP_COLUMN_FIELD_SIGNATURE : CP_COLUMN_METHOD_SIGNATURE;
    size_t length = strlen(member->name);
    cp_il_spend(worker, length);
    uint64_t key = cp_hash_bytes(member->name, length) +
                   cp_metadata_cell(worker->metadata, column, cp_token_row(token));
    const struct cp_il_member *earlier = cp_map_get(&worker->declared, key);
    cp_il_require(worker, !earlier || strcmp(earlier->name, member->name) != 0, CP_RULE_DUPLICATE,
                  token, NULL);
    cp_il_need(worker, cp_map_put(&worker->declared, key, member));
}

/* What the field should have been, or NULL. */
static const char *field_problem(struct cp_il_type *type, const struct cp_il_member *field)
{
    bool is_static = field->flags & CP_FIELD_STATIC;
    if ((field->flags & CP_ACCESS_MASK) > CP_ACCESS_PUBLIC)
        return "a known accessibility";
    if (!is_static && (field->flags & CP_FIELD_LITERAL || type->flags & CP_TYPE_INTERFACE))
        return "a static field";
    if ((field->signature->kind == CP_KIND_ADDRESS || cp_il_is_ref_struct(field->signature)) &&
        (is_static || !cp_il_is_ref_struct(type)))
        return "an instance field of a ref struct";
    return NULL;
}

static void check_fields(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    struct cp_rows fields = cp_metadata_type_fields(worker->metadata, token);
    uint32_t instance_count = 0;
    for (uint32_t i = 0; i < fields.count; i++) {
        uint32_t field_token = cp_rows_token(&fields, i);
        struct cp_il_member *field = cp_il_member_of(worker, field_token);
        if (!field)
            continue;
        instance_count += !(field->flags & CP_FIELD_STATIC);
        if (cp_il_report_row(worker, field_token, cp_il_type_fault(worker, field->signature)))
            continue;
        const char *problem = field_problem(type, field);
        cp_il_require(worker, !problem, CP_RULE_FIELD, field_token, problem);
        check_unique(worker, field_token, field);
    }
    const struct cp_il_type *base = cp_il_base_of(worker, type);
    if (base && cp_il_is_system(base, "Enum"))
        cp_il_require(worker, instance_count == 1 && type->kind != CP_KIND_VALUE, CP_RULE_ENUM,
                      token, NULL);
}

/* What the method should have been, or NULL. */
static const char *method_problem(const struct cp_il_type *type, const struct cp_il_member *method)
{
    uint32_t flags = method->flags;
    bool is_static = flags & CP_METHOD_STATIC, in_interface = type->flags & CP_TYPE_INTERFACE;
    const struct cp_il_type *signature = method->signature;
    bool returns_void = cp_il_inner(signature)->element == CP_ELEMENT_VOID;
    if ((flags & CP_ACCESS_MASK) > CP_ACCESS_PUBLIC)
        return "a known accessibility";
    if (is_static == !!(signature->number & CP_CALL_HAS_THIS))
        return "`this` in the signature exactly if the method is not static";
    if (flags & CP_METHOD_ABSTRACT && !(flags & CP_METHOD_VIRTUAL))
        return "an abstract method to be virtual";
    if (flags & CP_METHOD_ABSTRACT && !in_interface && !(type->flags & CP_TYPE_ABSTRACT))
        return "an abstract method to be in an abstract type";
    if (is_static && flags & CP_METHOD_VIRTUAL && !in_interface)
        return "a static virtual method to be in an interface";
    if (flags & CP_METHOD_PINVOKE && (type->arity || signature->number >> CP_CALL_ARITY_SHIFT))
        return "a native method not to be generic, or in a generic type";
    if (method->is_constructor &&
        (is_static || flags & CP_METHOD_VIRTUAL || in_interface || !returns_void))
        return "a constructor to be a plain instance method of a class or struct, returning void";
    if (strcmp(method->name, ".cctor") == 0 &&
        (!is_static || !returns_void || signature->parts.count > 1))
        return "a type initializer to be static, with no parameters or result";
    return NULL;
}

static void check_has_body(struct cp_il_worker *worker, const struct cp_il_type *type,
                           uint32_t token, uint32_t flags)
{
    const struct cp_metadata *metadata = worker->metadata;
    uint32_t row = cp_token_row(token);
    if (cp_metadata_cell(metadata, CP_COLUMN_METHOD_IMPL_FLAGS, row) &
        (CP_IMPL_CODE_TYPE_MASK | CP_IMPL_INTERNAL_CALL))
        return;
    if (cp_metadata_cell(metadata, CP_COLUMN_METHOD_RVA, row)) {
        cp_il_require(worker, !(flags & CP_METHOD_ABSTRACT), CP_RULE_METHOD_BODY, token,
                      "no body, for an abstract method");
        cp_il_require(worker, cp_il_body(worker->job->image, metadata, token).code.size,
                      CP_RULE_METHOD_BODY, token, NULL);
    } else if (!(flags & (CP_METHOD_ABSTRACT | CP_METHOD_PINVOKE)) &&
               !(type->flags & CP_TYPE_IMPORTED)) {
        /* The runtime writes the body of an accessor. */
        struct cp_span accessor = cp_metadata_find_attribute(metadata, token, CP_COMPILER_SERVICES,
                                                             "UnsafeAccessorAttribute");
        cp_il_require(worker, accessor.data, CP_RULE_METHOD_BODY, token, "a body");
    }
}

static void check_method(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    struct cp_il_member *method = cp_il_member_of(worker, token);
    if (!method)
        return;
    cp_il_enter_scope(worker, type, token);
    if (cp_il_report_row(worker, token, cp_il_type_fault(worker, method->signature)))
        return;
    const char *problem = method_problem(type, method);
    cp_il_require(worker, !problem, CP_RULE_METHOD, token, problem);
    problem = cp_il_async_problem(worker, token);
    cp_il_require(worker, !problem, CP_RULE_ASYNC_METHOD, token, problem);
    check_has_body(worker, type, token, method->flags);
    check_unique(worker, token, method);
    check_generic_parameters(worker, token, worker->method_variable_count);
    if (worker->met_unknown)
        cp_il_report(worker, CP_RULE_MISSING_REFERENCE, token);
}

void cp_il_check_definition(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    cp_map_deinit(&worker->declared);
    cp_il_enter_scope(worker, type, 0);
    cp_il_check_layout(worker, type, token);
    check_generic_parameters(worker, token, type->arity);
    cp_il_check_variance(worker, type, token);
    check_base(worker, type, token);
    check_interfaces(worker, type, token);
    check_nesting(worker, type, token);
    check_fields(worker, type, token);
    cp_il_check_overrides(worker, type, token);
    cp_il_require(worker, !worker->met_unknown, CP_RULE_MISSING_REFERENCE, token, NULL);

    struct cp_rows methods = cp_metadata_type_methods(worker->metadata, token);
    for (uint32_t i = 0; i < methods.count; i++)
        check_method(worker, type, cp_rows_token(&methods, i));
}
