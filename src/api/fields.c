/* Reading fields by their paths. */
#include "analysis/objects/field_path.h"
#include "api/question.h"

struct clrpeek_field_reader {
    struct clrpeek_snapshot *snapshot;
    struct cp_field_path path;
    struct clrpeek_field field;
    struct cp_arena value; /* of `field` */
};

enum clrpeek_status clrpeek_field_reader_open(struct clrpeek_snapshot *snapshot, const char *path,
                                              struct clrpeek_field_reader **reader,
                                              struct clrpeek_error *error)
{
    struct clrpeek_field_reader *fresh = calloc(1, sizeof(*fresh));
    if (!fresh)
        return cp_fail_no_memory(error);
    fresh->snapshot = snapshot;
    cp_status status = cp_field_path_init(&fresh->path, snapshot->runtime, path, error);
    if (status)
        clrpeek_field_reader_free(fresh);
    else
        *reader = fresh;
    return status;
}

enum clrpeek_status clrpeek_field_read(struct clrpeek_field_reader *reader, uint64_t object,
                                       const struct clrpeek_field **field,
                                       struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, reader->snapshot);
    struct cp_heap *heap;
    cp_status status = cp_heap_get(reader->snapshot->runtime, &heap, error);
    if (!status)
        status = cp_field_path_read(&reader->path, heap, object, &reader->field, error);
    status = cp_question_lend(&question, status, &reader->value, error);
    if (!status)
        *field = &reader->field;
    return status;
}

void clrpeek_field_reader_free(struct clrpeek_field_reader *reader)
{
    if (!reader)
        return;
    cp_field_path_deinit(&reader->path);
    cp_arena_deinit(&reader->value);
    free(reader);
}

enum clrpeek_status clrpeek_fields_list(struct clrpeek_snapshot *snapshot, uint64_t type,
                                        const struct clrpeek_field_names **names,
                                        struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_field_names found = {0};
    cp_status status = cp_runtime_check_limit(snapshot->runtime, error);
    if (!status)
        status = cp_fields_list(snapshot->runtime, type, &found, error);
    return cp_question_answer(&question, status, &found, names, error);
}
