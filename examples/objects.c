/* Prints a type's statics, and each instance: what it retains, one of its fields, and who refers to
 * it.
 *
 *     cc objects.c $(pkg-config --cflags --libs clrpeek) -o objects
 *     ./objects 4711 Shop.Order Customer.Name
 */
#include <clrpeek/clrpeek.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct clrpeek_error error;

static struct clrpeek_object_cursor *objects;
static struct clrpeek_reference_cursor *references;
static struct clrpeek_field_reader *reader;

/* Strings come from the target, and a control character would act on the terminal. */
static void print_text(const char *before, const char *text)
{
    fputs(before, stdout);
    for (const char *next = text ? text : "?"; *next; next++)
        putchar(*next >= ' ' && *next <= '~' ? *next : '?');
}

static void print_value(const struct clrpeek_value *value)
{
    if (value->text)
        print_text("", value->text);
    else if (value->kind == CLRPEEK_VALUE_NULL)
        printf("null");
    else if (value->kind == CLRPEEK_VALUE_SIGNED)
        printf("%" PRId64, (int64_t)value->bits);
    else if (value->kind == CLRPEEK_VALUE_UNSIGNED || value->kind == CLRPEEK_VALUE_BOOLEAN)
        printf("%" PRIu64, value->bits);
    else
        print_text("a ", value->type);
}

static enum clrpeek_status print_referrers(uint64_t address)
{
    const struct clrpeek_reference_selection selection = {
        .size = sizeof(selection), .flags = CLRPEEK_REFERENCE_FIELDS, .target = address};
    const struct clrpeek_reference_batch *batch;
    enum clrpeek_status status = clrpeek_reference_cursor_select(references, &selection, &error);
    while (!status && !(status = clrpeek_reference_cursor_next(references, &batch, &error)) &&
           batch->reference_count) {
        for (size_t i = 0; i < batch->reference_count; i++) {
            printf("    held by 0x%" PRIx64, batch->references[i]->source);
            print_text(" ", batch->references[i]->field);
            putchar('\n');
        }
    }
    return status;
}

static enum clrpeek_status print_object(const struct clrpeek_object *object)
{
    const struct clrpeek_field *field;
    enum clrpeek_status status = clrpeek_field_read(reader, object->address, &field, &error);
    if (status)
        return status;
    printf("0x%" PRIx64, object->address);
    if (object->liveness == CLRPEEK_LIVENESS_ROOTED)
        printf(" retains %" PRIu64 " bytes: ", object->retained);
    else
        printf(object->liveness == CLRPEEK_LIVENESS_UNROOTED ? " is garbage: "
                                                             : " may be garbage: ");
    if (field->value)
        print_value(field->value);
    else
        print_text("no field ", field->missing);
    putchar('\n');
    return print_referrers(object->address);
}

static enum clrpeek_status print_instances(struct clrpeek_snapshot *snapshot, const char *type,
                                           const char *path)
{
    const struct clrpeek_object_selection selection = {.size = sizeof(selection),
                                                       .flags = CLRPEEK_SELECT_RETAINED,
                                                       .types = &type,
                                                       .type_count = 1};
    enum clrpeek_status status;
    if ((status = clrpeek_object_cursor_open(snapshot, NULL, &objects, &error)) ||
        (status = clrpeek_reference_cursor_open(snapshot, NULL, &references, &error)) ||
        (status = clrpeek_field_reader_open(snapshot, path, &reader, &error)) ||
        (status = clrpeek_object_cursor_select(objects, &selection, &error)))
        return status;

    const struct clrpeek_object_batch *batch;
    while (!status && (batch = clrpeek_object_cursor_next(objects))->object_count) {
        for (size_t i = 0; !status && i < batch->object_count; i++)
            status = print_object(batch->objects[i]);
    }
    return status;
}

static enum clrpeek_status print_statics(struct clrpeek_snapshot *snapshot, const char *type)
{
    const struct clrpeek_statics_options options = {.size = sizeof(options), .name = type};
    const struct clrpeek_statics *found;
    enum clrpeek_status status = clrpeek_statics_find(snapshot, &options, &found, &error);
    for (size_t i = 0; !status && i < found->static_count; i++) {
        if (!found->statics[i]->value)
            continue;
        print_text("static ", found->statics[i]->name);
        printf(": ");
        print_value(found->statics[i]->value);
        putchar('\n');
    }
    return status;
}

static enum clrpeek_status open_target(const char *name, struct clrpeek_target **target)
{
    if (name[strspn(name, "0123456789")])
        return clrpeek_target_open_core(name, NULL, target, &error);
    return clrpeek_target_open_process((int32_t)strtol(name, NULL, 10), NULL, target, &error);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: objects PID|CORE TYPE FIELD\n");
        return 2;
    }

    /* A process is stopped only for a moment, and then read while it runs. */
    const struct clrpeek_snapshot_options options = {.size = sizeof(options),
                                                     .flags = CLRPEEK_SNAPSHOT_BRIEF};
    struct clrpeek_target *target = NULL;
    struct clrpeek_snapshot *snapshot;
    int code = 1;
    if (open_target(argv[1], &target) ||
        clrpeek_snapshot_take(target, &options, &snapshot, &error) ||
        print_statics(snapshot, argv[2]) || print_instances(snapshot, argv[2], argv[3])) {
        fprintf(stderr, "objects: %s\n", error.message);
    } else {
        /* Cursors give no answers, but the snapshot says what all its questions lacked. */
        const struct clrpeek_snapshot_info *info = clrpeek_snapshot_describe(snapshot);
        for (size_t i = 0; i < info->warning_count; i++) {
            print_text("Warning: ", info->warnings[i]);
            putchar('\n');
        }
        code = info->complete ? 0 : 3;
    }
    clrpeek_field_reader_free(reader);
    clrpeek_reference_cursor_free(references);
    clrpeek_object_cursor_free(objects);
    clrpeek_target_close(target);
    return code;
}
