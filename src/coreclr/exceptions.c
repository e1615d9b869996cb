#include "coreclr/exceptions.h"

#include "coreclr/managed_strings.h"
#include "coreclr/names.h"

static uint64_t thrown_object(struct cp_layout_reader *reader, uint64_t tracker)
{
    uint64_t thrown = layout_read(reader, tracker, CLR_ExceptionInfo_ThrownObject);
    if (!layout_value(reader, CLR_ThrownObjectIsHandle))
        return thrown;
    if (thrown)
        return layout_pointer(reader, thrown);
    /* The handle is made a little after the tracker. */
    bool has_field = layout_has(reader->layout, CLR_ExceptionInfo_Exception);
    return has_field ? layout_read(reader, tracker, CLR_ExceptionInfo_Exception) : 0;
}

cp_status cp_clr_exceptions_check(const struct cp_clr *clr, struct clrpeek_error *error)
{
    static const char WHAT[] = "an exception in flight";
    cp_status status = clr_require(clr, CLR_CONTRACT_Exception, WHAT, error);
    return status ? status : clr_require(clr, CLR_CONTRACT_Object, WHAT, error);
}

struct cp_clr_exception *cp_clr_exception_capture(struct cp_clr *clr, uint64_t tracker)
{
    /* Only the answers that describe a thread then lack anything. */
    if (cp_clr_exceptions_check(clr, NULL))
        return NULL;
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_exception *first = NULL, **link = &first;
    uint64_t object = thrown_object(&reader, tracker);
    for (unsigned depth = 0; object; depth++) {
        if (depth == CP_INNER_EXCEPTION_MAX) {
            cp_note_inner_exceptions_cut(&clr->runtime);
            break;
        }
        struct cp_clr_exception found = {
            {.object = object}, cp_clr_object_type(&reader, object), 0};
        struct cp_clr_type *type;
        if (layout_ok(&reader) && cp_clr_type_get(clr, found.type, &type, NULL) != CLRPEEK_OK)
            layout_reject(&reader, object);
        if (!layout_ok(&reader))
            break;
        /* IL can throw any object, and only an Exception has these fields. */
        uint64_t base = clr_global(&reader, CLR_ExceptionMethodTable);
        uint64_t inner = 0;
        if (cp_clr_type_derives_from(&reader, found.type, base)) {
            inner = layout_read(&reader, object, CLR_Exception__innerException);
            /* A triage dump leaves messages out on purpose. */
            struct cp_layout_reader optional = reader;
            found.record.message = cp_clr_string_read(
                clr, &optional, layout_read(&optional, object, CLR_Exception__message),
                CP_EXCEPTION_MESSAGE_MAX);
            if (!layout_ok(&optional))
                cp_note_warning(clr->runtime.notes, CP_VALUES_MISSING,
                                "an exception's message cannot be read");
        }
        *link = cp_arena_copy(clr->runtime.arena, &found, sizeof(found));
        if (!*link)
            break;
        link = &(*link)->inner;
        object = inner;
    }

    struct clrpeek_error error;
    if (layout_check(&reader, "an exception in flight", &error) != CLRPEEK_OK)
        cp_note_gap(clr->runtime.notes, CP_VALUES_MISSING, "%s%s", error.message,
                    clr->runtime.source->live ? "; a collection may be moving it" : "");
    return first;
}

const struct clrpeek_exception *cp_clr_exception_describe(struct cp_clr *clr,
                                                          struct cp_clr_exception *exception)
{
    for (struct cp_clr_exception *each = exception; each; each = each->inner) {
        each->record.type = cp_clr_type_name(clr, each->type);
        each->record.inner = each->inner ? &each->inner->record : NULL;
    }
    return exception ? &exception->record : NULL;
}
