#include "symbols/generated_name.h"

#include <string.h>

/* What follows `<owner>`. The first that matches counts. */
static const struct marker {
    const char *prefix;
    enum cp_generated_kind kind;
    bool numbered; /* an ordinal follows */
} MARKERS[] = {
    /* mcs */
    {"c__AnonStorey", CP_GENERATED_CLOSURE, false},
    {"c__Iterator", CP_GENERATED_STATE_MACHINE, false},
    {"c__async", CP_GENERATED_STATE_MACHINE, false},
    {"__Finally", CP_GENERATED_FINALLY, false},
    {"m__Finally", CP_GENERATED_FINALLY, false}, /* Roslyn's, which the next would take */
    {"m__", CP_GENERATED_LAMBDA, false},
    /* Roslyn */
    {"b__", CP_GENERATED_LAMBDA, true},
    {"g__", CP_GENERATED_LOCAL_FUNCTION, true},
    {"c__DisplayClass", CP_GENERATED_CLOSURE, true},
    {"c__", CP_GENERATED_CLOSURE, true},
    {"d__", CP_GENERATED_STATE_MACHINE, true},
};

struct cp_name_part cp_name_whole(const char *name)
{
    return (struct cp_name_part){name, strnlen(name, CP_NAME_MAX)};
}

static bool take_prefix(struct cp_name_part *part, const char *prefix)
{
    size_t length = strlen(prefix);
    if (part->length < length || memcmp(part->start, prefix, length) != 0)
        return false;
    *part = (struct cp_name_part){part->start + length, part->length - length};
    return true;
}

bool cp_name_is(struct cp_name_part part, const char *name)
{
    return take_prefix(&part, name) && !part.length;
}

/* The owner may hold brackets of its own: `<<Add>b__3_0>d`. */
static bool take_owner(struct cp_name_part *rest, struct cp_name_part *owner)
{
    if (!take_prefix(rest, "<"))
        return false;
    size_t open = 1;
    for (size_t i = 0; i < rest->length; i++) {
        open += rest->start[i] == '<';
        if (rest->start[i] == '>' && --open == 0) {
            *owner = (struct cp_name_part){rest->start, i};
            *rest = (struct cp_name_part){rest->start + i + 1, rest->length - i - 1};
            return true;
        }
    }
    return false;
}

static struct cp_name_part take_until(struct cp_name_part *rest, char end)
{
    const char *found = memchr(rest->start, end, rest->length);
    struct cp_name_part taken = {rest->start, found ? (size_t)(found - rest->start) : rest->length};
    size_t used = taken.length + (found != NULL);
    *rest = (struct cp_name_part){rest->start + used, rest->length - used};
    return taken;
}

static void read_ordinal(struct cp_name_part rest, struct cp_generated_name *parsed)
{
    size_t digits = 0;
    while (digits < rest.length && rest.start[digits] >= '0' && rest.start[digits] <= '9')
        parsed->ordinal = parsed->ordinal * 10 + (uint32_t)(rest.start[digits++] - '0');

    /* A function with one number, not two, only counts those in its closure. */
    bool second_number =
        digits < rest.length && (rest.start[digits] == '_' || rest.start[digits] == '-');
    parsed->has_ordinal = digits && (second_number || !cp_generated_is_function(parsed->kind));
}

static enum cp_generated_kind kind_of_bare_marker(struct cp_name_part owner,
                                                  struct cp_name_part rest)
{
    if (cp_name_is(owner, "Main") && (!rest.length || cp_name_is(rest, "$")))
        return CP_GENERATED_MAIN;
    struct cp_name_part marker = take_until(&rest, '`');
    if (cp_name_is(marker, "c"))
        return CP_GENERATED_CLOSURE;
    return cp_name_is(marker, "d") ? CP_GENERATED_STATE_MACHINE : CP_GENERATED_NONE;
}

/* Such as `VB$StateMachine_2_Load`, `_Closure$__5-0` and `_Lambda$__5-1`. Only the first has the
 * method's name, and not if that is a lambda. */
static struct cp_generated_name parse_visual_basic(struct cp_name_part name)
{
    struct cp_generated_name parsed = {0};
    if (take_prefix(&name, "VB$StateMachine_")) {
        parsed.kind = CP_GENERATED_STATE_MACHINE;
        read_ordinal(name, &parsed);
        take_until(&name, '_');
        parsed.owner = parsed.has_ordinal ? take_until(&name, '`') : parsed.owner;
    } else if (take_prefix(&name, "_Closure$__")) {
        parsed.kind = CP_GENERATED_CLOSURE;
        read_ordinal(name, &parsed);
    } else if (take_prefix(&name, "_Lambda$__")) {
        parsed.kind = CP_GENERATED_LAMBDA;
        read_ordinal(name, &parsed);
    }
    return parsed;
}

struct cp_name_part cp_fsharp_owner(struct cp_name_part type)
{
    struct cp_name_part owner = take_until(&type, '@');
    return type.length && type.start[0] >= '0' && type.start[0] <= '9' ? owner
                                                                       : (struct cp_name_part){0};
}

struct cp_generated_name cp_generated_name_parse(struct cp_name_part name)
{
    struct cp_generated_name parsed = {0};
    if (!take_owner(&name, &parsed.owner))
        return parse_visual_basic(name);
    for (size_t i = 0; i < CP_COUNT_OF(MARKERS); i++) {
        if (!take_prefix(&name, MARKERS[i].prefix))
            continue;
        parsed.kind = MARKERS[i].kind;
        if (parsed.kind == CP_GENERATED_LOCAL_FUNCTION)
            parsed.local_function = take_until(&name, '|');
        if (parsed.kind == CP_GENERATED_LAMBDA) { /* mcs adds a generic method's arity */
            struct cp_name_part with_arity = parsed.owner;
            parsed.owner = take_until(&with_arity, '`');
        }
        if (MARKERS[i].numbered)
            read_ordinal(name, &parsed);
        return parsed;
    }
    parsed.kind = kind_of_bare_marker(parsed.owner, name);
    return parsed;
}
