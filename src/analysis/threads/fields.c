/* People know a lock by the field that it is kept in. This looks for one among the statics, and in
 * the objects that the waiting threads hold. */
#include "analysis/threads/statics.h"
#include "analysis/threads/survey.h"

/* One for each object that is waited for. */
struct wanted {
    struct cp_datum subject; /* a WaitHandle replaces its SafeWaitHandle */
    const char *field;
    enum clrpeek_origin origin; /* of that field; the nearest to the user wins */
};

struct naming {
    struct cp_survey *survey;
    struct cp_map wanted;  /* by the address of the subject as it was found */
    struct cp_map visited; /* objects whose fields have been offered */
    size_t unnamed;        /* subjects that no static of the program's has named */
    size_t bare_handles;   /* subjects that are still a SafeWaitHandle */
};

static bool is_bare_handle(struct cp_datum subject)
{
    return cp_is_instance(subject, CP_TYPE_SAFE_WAIT_HANDLE);
}

/* The entry that `address` belongs to, or NULL. */
static struct wanted *match(struct naming *naming, uint64_t address)
{
    struct wanted *wanted = cp_map_get(&naming->wanted, address);
    if (wanted || !naming->bare_handles)
        return wanted;
    struct cp_datum object = cp_object_at(naming->survey->runtime, address);
    if (!cp_is_instance(object, CP_TYPE_WAIT_HANDLE))
        return NULL;
    wanted = cp_map_get(&naming->wanted, cp_safe_handle_of(object).address);
    if (!wanted || !is_bare_handle(wanted->subject))
        return NULL;
    wanted->subject = object;
    naming->bare_handles--;
    cp_survey_check(naming->survey, cp_map_put(&naming->wanted, address, wanted));
    return wanted;
}

static cp_status offer_static(void *context, const struct cp_root *root)
{
    struct naming *naming = context;
    /* The statics are over. A process may have millions of handles. */
    if (root->kind == CLRPEEK_ROOT_HANDLE)
        return CLRPEEK_CANCELLED;
    if (root->kind != CLRPEEK_ROOT_STATIC || !root->value || !root->name)
        return CLRPEEK_OK;
    struct wanted *wanted = match(naming, root->value);
    if (wanted && (!wanted->field || root->origin > wanted->origin)) {
        wanted->field = root->name;
        wanted->origin = root->origin;
        naming->unnamed -= root->origin == CLRPEEK_ORIGIN_USER;
    }
    return naming->unnamed ? CLRPEEK_OK : CLRPEEK_CANCELLED;
}

static cp_status offer_statics(struct naming *naming, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = naming->survey->runtime;
    if (!runtime->known_statics)
        return runtime->backend->roots->global_roots(runtime, offer_static, naming, error);
    CP_FOR_EACH(known, &runtime->known_statics->all) {
        uint64_t value = cp_known_static_read(runtime, known);
        /* Looking at each object would cost a system call. */
        if (value == known->value && !known->is_wait_handle && !cp_map_get(&naming->wanted, value))
            continue;
        struct cp_root root = {CLRPEEK_ROOT_STATIC, .value = value, .name = known->name,
                               .origin = known->origin};
        if (offer_static(naming, &root))
            break;
    }
    return CLRPEEK_OK;
}

/* A closure's fields are the user's local variables. */
static const char *field_name(struct cp_survey *survey, const struct cp_shape *shape,
                              const struct cp_field *field)
{
    const char *type = field->declared_by ? field->declared_by : shape->name;
    CP_AUTO_TEXT struct cp_text text = {0};
    if (type && shape->definition[0] != '<')
        cp_text_printf(&text, "%s.", type);
    cp_append_field_name(&text, field->name);
    return cp_text_keep(&text, survey->runtime->arena);
}

static void offer_fields(struct naming *naming, struct cp_datum object)
{
    const struct cp_shape *shape = object.shape;
    match(naming, object.address);
    /* The library's fields tell how a wait is made, not what it is for. */
    if (shape->kind != CP_SHAPE_CLASS || !shape->name || cp_starts_with(shape->name, "System.") ||
        cp_map_get(&naming->visited, object.address))
        return;
    cp_survey_check(naming->survey, cp_map_put(&naming->visited, object.address, naming));
    for (size_t i = 0; i < shape->field_count; i++) {
        const struct cp_field *field = &shape->fields[i];
        if (field->slot.kind != CP_SLOT_REFERENCE)
            continue;
        struct cp_datum slot = {object.runtime, object.address + field->offset, NULL, &field->slot};
        struct wanted *wanted = match(naming, cp_datum_bits(slot));
        if (wanted && !wanted->field)
            wanted->field = field_name(naming->survey, shape, field);
    }
}

static void list_wanted(struct naming *naming)
{
    struct cp_survey *survey = naming->survey;
    for (size_t i = 0; i < survey->count; i++) {
        struct wanted wanted = {.subject = survey->threads[i].subject};
        if (!wanted.subject.shape || cp_map_get(&naming->wanted, wanted.subject.address))
            continue;
        struct wanted *kept = cp_survey_copy(survey, &wanted, sizeof(wanted));
        cp_survey_check(survey, kept && cp_map_put(&naming->wanted, wanted.subject.address, kept));
        naming->unnamed++;
        naming->bare_handles += is_bare_handle(wanted.subject);
    }
}

void cp_survey_name_subjects(struct cp_survey *survey)
{
    struct cp_runtime *runtime = survey->runtime;
    struct naming naming = {.survey = survey};
    struct clrpeek_error error;
    list_wanted(&naming);
    cp_status status = naming.unnamed ? offer_statics(&naming, &error) : CLRPEEK_OK;
    if (status && status != CLRPEEK_CANCELLED)
        cp_note_warning(runtime->notes, CP_NAMES_MISSING,
                        "locks are not named after static fields: %s", error.message);
    for (size_t i = 0; i < survey->count; i++) {
        CP_FOR_EACH(held, &survey->threads[i].held)
            offer_fields(&naming, held->object);
    }
    for (size_t i = 0; i < survey->count; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        const struct wanted *wanted = cp_map_get(&naming.wanted, thread->subject.address);
        if (!wanted)
            continue;
        cp_survey_set_subject(thread, wanted->subject);
        thread->wait.field = wanted->field;
    }
    cp_map_deinit(&naming.wanted);
    cp_map_deinit(&naming.visited);
}
