/* Puts every kind of question to tests/programs/mono/specimen through the public API, and compares
 * the answers field by field, with their diagnostics. A TARGET is a core or a process id.
 *
 *   questions shuffle CORE SEED     each alone, and then all in shuffled orders
 *   questions together TARGET...    each target on a thread of its own, all at once
 *   questions repeat CORE           prints the bytes in use as answers are made and freed
 *   questions starve CORE           an allocation fails for one target, beside another
 *
 * SYSROOT in the environment is passed on. */
#include <clrpeek/clrpeek.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/common.h"

enum {
    ROUNDS = 3,
    DEPTH_MAX = 1024,
    TARGET_MAX = 4,
    REPEATS = 1000,
};

static void check(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", what);
    _exit(1);
}

/* ---- Answers as text ---- */

struct printer {
    FILE *file;
    size_t depth;
    const void *path[DEPTH_MAX];
};

static void print_text(struct printer *printer, const char *name, const char *text)
{
    fprintf(printer->file, "%s=%s\n", name, text ? text : "(null)");
}

static void print_number(struct printer *printer, const char *name, uint64_t number)
{
    fprintf(printer->file, "%s=%" PRIx64 "\n", name, number);
}

static void print_bytes(struct printer *printer, const char *name, const void *field, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, field, cp_min(size, sizeof(number)));
    print_number(printer, name, number);
}

/* False for NULL, and for a record that leads back to itself, as a deadlocked thread's does. */
static bool enter(struct printer *printer, const char *name, const void *record)
{
    bool is_new = record != NULL;
    for (size_t i = 0; i < printer->depth; i++)
        is_new &= printer->path[i] != record;
    print_number(printer, name, is_new);
    check(printer->depth < DEPTH_MAX, "an answer is too deep");
    if (is_new)
        printer->path[printer->depth++] = record;
    return is_new;
}

#include "record_printers.inc"

/* ---- The questions ---- */

struct subject {
    const char *name;
    struct clrpeek_target *target;
    struct clrpeek_snapshot *snapshot;
    uint64_t object; /* some Parcel, or 0 */
    uint64_t list;   /* of them, or 0 */
    uint64_t type;   /* the one that has the most bytes, or 0 */
    bool is_live;
};

struct reply {
    enum clrpeek_status status;
    struct clrpeek_error error;
    const void *answer; /* NULL if the question gives no record */
    void (*print)(struct printer *printer, const void *answer);
    uint64_t digest; /* of what such a question gives */
};

#define OPTIONS(kind, ...)                                                                         \
    (&(struct clrpeek_##kind##_options){.size = sizeof(struct clrpeek_##kind##_options),           \
                                        __VA_ARGS__})

#define READS_GRAPH(call) (clrpeek_graph_read(snapshot, NULL, error) ?: (call))

/* Each row has a name, the type of the answer, and the call. */
#define QUESTIONS(X)                                                                               \
    X(stacks, stacks, clrpeek_stacks_walk(snapshot, NULL, &answer, error))                         \
    X(variables, stacks,                                                                           \
      clrpeek_stacks_walk(snapshot,                                                                \
                          OPTIONS(stacks, .flags = CLRPEEK_STACKS_VARIABLES |                      \
                                                   CLRPEEK_STACKS_ACTUAL_METHODS |                 \
                                                   CLRPEEK_STACKS_REGISTERS),                      \
                          &answer, error))                                                         \
    X(groups, stacks,                                                                              \
      clrpeek_stacks_walk(snapshot, OPTIONS(stacks, .flags = CLRPEEK_STACKS_GROUPS), &answer,      \
                          error))                                                                  \
    X(report, report,                                                                              \
      clrpeek_report_make(                                                                         \
          snapshot, OPTIONS(report, .flags = CLRPEEK_REPORT_STRINGS | CLRPEEK_REPORT_ONE_LOOK),    \
          &answer, error))                                                                         \
    X(requests, requests, clrpeek_requests_find(snapshot, NULL, &answer, error))                   \
    X(threads, threads, clrpeek_threads_explain(snapshot, NULL, &answer, error))                   \
    X(chains, chains, clrpeek_chains_find(snapshot, NULL, &answer, error))                         \
    X(roots, roots, clrpeek_roots_find(snapshot, NULL, &answer, error))                            \
    X(census, census, clrpeek_heap_census(snapshot, NULL, &answer, error))                         \
    X(duplicates, duplicates, clrpeek_heap_duplicates(snapshot, NULL, &answer, error))             \
    X(footprint, footprint, clrpeek_footprint_measure(snapshot, NULL, &answer, error))             \
    X(verification, verification, clrpeek_heap_verify(snapshot, NULL, &answer, error))             \
    X(exceptions, exception_groups, clrpeek_exceptions_find(snapshot, NULL, &answer, error))       \
    X(object, objects, clrpeek_object_show(snapshot, subject->object, NULL, &answer, error))       \
    X(instances, objects,                                                                          \
      clrpeek_instances_show(snapshot, "Shelf", OPTIONS(show, .depth = 4), &answer, error))        \
    X(absent_type, objects, clrpeek_instances_show(snapshot, "arce", NULL, &answer, error))        \
    X(kin, objects,                                                                                \
      clrpeek_instances_show(                                                                      \
          snapshot, "IEnumerable",                                                                 \
          OPTIONS(show, .flags = CLRPEEK_SHOW_SUBTYPES | CLRPEEK_SHOW_LIVENESS), &answer, error))  \
    X(statics, statics,                                                                            \
      clrpeek_statics_find(snapshot, OPTIONS(statics, .name = "Program"), &answer, error))         \
    X(items, items,                                                                                \
      clrpeek_items_read(snapshot, OPTIONS(items, .address = subject->list), &answer, error))      \
    X(field_names, field_names, clrpeek_fields_list(snapshot, subject->type, &answer, error))      \
    X(timers, tallies, clrpeek_timers_find(snapshot, NULL, &answer, error))                        \
    X(modules, modules, clrpeek_modules_list(snapshot, NULL, &answer, error))                      \
    X(methods, methods, find_methods(snapshot, &answer, error))                                    \
    X(retained, retained,                                                                          \
      READS_GRAPH(clrpeek_retained_compute(                                                        \
          snapshot, OPTIONS(retained, .flags = CLRPEEK_RETAINED_TREE), &answer, error)))           \
    X(holders, holders, READS_GRAPH(clrpeek_holders_count(snapshot, NULL, &answer, error)))        \
    X(paths_to_type, paths,                                                                        \
      READS_GRAPH(clrpeek_paths_find(snapshot, OPTIONS(paths, .type = "Parcel"), &answer, error))) \
    X(paths_to_object, paths,                                                                      \
      READS_GRAPH(clrpeek_paths_find(snapshot, OPTIONS(paths, .address = subject->object),         \
                                     &answer, error)))

static enum clrpeek_status find_methods(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_methods **answer,
                                        struct clrpeek_error *error)
{
    struct clrpeek_pattern *pattern;
    check(!clrpeek_pattern_parse("Program:*", &pattern, error), error->message);
    enum clrpeek_status status = clrpeek_methods_find(
        snapshot, OPTIONS(methods, .flags = CLRPEEK_METHODS_LAYOUT, .pattern = pattern), answer,
        error);
    clrpeek_pattern_free(pattern);
    return status;
}

#define DEFINE(name, type, call)                                                                   \
    static void print_answer_of_##name(struct printer *printer, const void *answer)                \
    {                                                                                              \
        print_clrpeek_##type(printer, "answer", answer);                                           \
    }                                                                                              \
    static void ask_##name(const struct subject *subject, struct reply *reply)                     \
    {                                                                                              \
        struct clrpeek_snapshot *snapshot = subject->snapshot;                                     \
        struct clrpeek_error *error = &reply->error;                                               \
        const struct clrpeek_##type *answer = NULL;                                                \
        reply->status = call;                                                                      \
        reply->answer = answer;                                                                    \
        reply->print = print_answer_of_##name;                                                     \
    }
QUESTIONS(DEFINE)

static uint64_t digest_of(uint64_t digest, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        digest = digest * 31 + (uint8_t)bytes[i];
    return digest;
}

static int add_code(void *context, const struct clrpeek_code *code)
{
    *(uint64_t *)context += digest_of(code->start + code->size, code->name, strlen(code->name));
    return 0;
}

static void ask_code(const struct subject *subject, struct reply *reply)
{
    reply->status =
        clrpeek_code_visit(subject->snapshot, NULL, add_code, &reply->digest, &reply->error);
}

static void ask_heapsnapshot(const struct subject *subject, struct reply *reply)
{
    struct clrpeek_snapshot *snapshot = subject->snapshot;
    struct clrpeek_error *error = &reply->error;
    CP_AUTO_CLOSE int fd = memfd_create("heapsnapshot", MFD_CLOEXEC);
    reply->status = READS_GRAPH(clrpeek_heapsnapshot_write(snapshot, fd, NULL, error));
    char bytes[4096];
    lseek(fd, 0, SEEK_SET);
    for (ssize_t size; (size = read(fd, bytes, sizeof(bytes))) > 0;)
        reply->digest = digest_of(reply->digest, bytes, (size_t)size);
}

static void ask_is_a(const struct subject *subject, struct reply *reply)
{
    const struct clrpeek_type_filter *filter = NULL;
    enum clrpeek_kinship kinship = CLRPEEK_KINSHIP_UNKNOWN;
    reply->status = clrpeek_type_filter_make(subject->snapshot, "object", &filter, &reply->error)
                        ?: clrpeek_object_is_a(filter, subject->object, &kinship, &reply->error);
    reply->digest = kinship;
    clrpeek_answer_free(filter);
}

static void add_to_digest(struct reply *reply, uint64_t number, const char *text)
{
    reply->digest = digest_of(reply->digest * 31 + number, text, text ? strlen(text) : 0);
}

static void select_objects(const struct subject *subject, struct clrpeek_object_selection selection,
                           struct reply *reply)
{
    struct clrpeek_object_cursor *cursor = NULL;
    selection.size = sizeof(selection);
    reply->status = clrpeek_object_cursor_open(subject->snapshot, NULL, &cursor, &reply->error)
                        ?: clrpeek_object_cursor_select(cursor, &selection, &reply->error);
    const struct clrpeek_object_batch *batch;
    while (!reply->status && (batch = clrpeek_object_cursor_next(cursor))->object_count) {
        for (size_t i = 0; i < batch->object_count; i++) {
            const struct clrpeek_object *object = batch->objects[i];
            add_to_digest(reply, object->address + object->size + object->generation, object->type);
            add_to_digest(reply, object->dominator + object->retained + object->liveness, NULL);
        }
    }
    clrpeek_object_cursor_free(cursor);
}

static void ask_strings(const struct subject *subject, struct reply *reply)
{
    const char *type = "string";
    select_objects(subject, (struct clrpeek_object_selection){.types = &type, .type_count = 1},
                   reply);
}

static void ask_liveness(const struct subject *subject, struct reply *reply)
{
    select_objects(subject, (struct clrpeek_object_selection){.flags = CLRPEEK_SELECT_LIVENESS},
                   reply);
}

static void ask_dominators(const struct subject *subject, struct reply *reply)
{
    select_objects(subject, (struct clrpeek_object_selection){.flags = CLRPEEK_SELECT_RETAINED},
                   reply);
}

static void ask_referrers(const struct subject *subject, struct reply *reply)
{
    const struct clrpeek_reference_selection selection = {
        sizeof(selection), CLRPEEK_REFERENCE_FIELDS | CLRPEEK_REFERENCE_ONCE,
        .target = subject->object};
    struct clrpeek_reference_cursor *cursor = NULL;
    reply->status = clrpeek_reference_cursor_open(subject->snapshot, NULL, &cursor, &reply->error)
                        ?: clrpeek_reference_cursor_select(cursor, &selection, &reply->error);
    const struct clrpeek_reference_batch *batch;
    while (!reply->status &&
           !(reply->status = clrpeek_reference_cursor_next(cursor, &batch, &reply->error)) &&
           batch->reference_count) {
        for (size_t i = 0; i < batch->reference_count; i++)
            add_to_digest(reply, batch->references[i]->id, batch->references[i]->field);
    }
    clrpeek_reference_cursor_free(cursor);
}

static void ask_field(const struct subject *subject, struct reply *reply)
{
    struct clrpeek_field_reader *reader = NULL;
    const struct clrpeek_field *field = NULL;
    reply->status = clrpeek_field_reader_open(subject->snapshot, "", &reader, &reply->error)
                        ?: clrpeek_field_read(reader, subject->object, &field, &reply->error);
    if (field && field->value)
        add_to_digest(reply, field->value->size, field->value->type);
    clrpeek_field_reader_free(reader);
}

/* Against a second summary, so that a diff is made too. */
static void ask_summary(const struct subject *subject, struct reply *reply)
{
    const struct clrpeek_summary *first = NULL, *second = NULL;
    const struct clrpeek_diff *diff = NULL;
    reply->status = clrpeek_summary_take(subject->snapshot, NULL, &first, &reply->error) ?:
        clrpeek_summary_take(subject->snapshot, NULL, &second, &reply->error) ?:
        clrpeek_diff_compute(first, second, NULL, &diff, &reply->error);
    CP_AUTO_FREE char *text = NULL;
    size_t size;
    struct printer printer = {.file = open_memstream(&text, &size)};
    print_clrpeek_summary(&printer, "summary", first);
    print_clrpeek_diff(&printer, "diff", diff);
    check(fclose(printer.file) == 0, "cannot print a summary");
    reply->digest = digest_of(0, text, size);
    clrpeek_diff_free(diff);
    clrpeek_summary_free(first);
    clrpeek_summary_free(second);
}

#define ROW(name, type, call) {#name, ask_##name},
static const struct question {
    const char *name;
    void (*ask)(const struct subject *subject, struct reply *reply);
} ALL[] = {{"code", ask_code},
           {"summary", ask_summary},
           {"is_a", ask_is_a},
           {"strings", ask_strings},
           {"liveness", ask_liveness},
           {"dominators", ask_dominators},
           {"referrers", ask_referrers},
           {"field", ask_field},
           {"heapsnapshot", ask_heapsnapshot},
           QUESTIONS(ROW)};

enum {
    COUNT = CP_COUNT_OF(ALL)
};

/* Reading a process pages some of it in, which changes its footprint. The others resume it. */
static bool suits_process(const struct question *question)
{
    return question->ask != ask_footprint && question->ask != ask_report &&
           question->ask != ask_requests && question->ask != ask_summary;
}

static struct reply ask(const struct subject *subject, size_t index)
{
    struct reply reply = {0};
    ALL[index].ask(subject, &reply);
    return reply;
}

static char *text_of(const struct reply *reply)
{
    char *text;
    size_t size;
    struct printer printer = {.file = open_memstream(&text, &size)};
    if (reply->status) {
        print_text(&printer, "error", reply->error.message);
    } else if (reply->answer) {
        print_clrpeek_answer_info(&printer, "info", clrpeek_answer_describe(reply->answer));
        reply->print(&printer, reply->answer);
    } else {
        print_number(&printer, "digest", reply->digest);
    }
    check(fclose(printer.file) == 0, "cannot print an answer");
    return text;
}

/* The first text that is given becomes the expected one. */
static void compare(char **expected, const struct reply *reply, size_t index)
{
    char *text = text_of(reply);
    if (!*expected) {
        *expected = text;
        return;
    }
    size_t same = 0;
    while (text[same] && text[same] == (*expected)[same])
        same++;
    if (text[same] != (*expected)[same]) {
        size_t from = same - cp_min(same, 100);
        fprintf(stderr, "--- expected\n%.300s\n--- found\n%.300s\n--- the answers differ: ",
                *expected + from, text + from);
        check(false, ALL[index].name);
    }
    free(text);
}

/* ---- Targets ---- */

static bool open_subject(struct subject *subject)
{
    struct clrpeek_error error;
    const struct clrpeek_target_options *options = OPTIONS(target, .sysroot = getenv("SYSROOT"));
    int32_t pid = (int32_t)strtol(subject->name, NULL, 10);
    subject->is_live = pid != 0;
    if (pid ? clrpeek_target_open_process(pid, options, &subject->target, &error)
            : clrpeek_target_open_core(subject->name, options, &subject->target, &error))
        return false;
    check(!clrpeek_snapshot_take(subject->target,
                                 OPTIONS(snapshot, .flags = CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND),
                                 &subject->snapshot, &error),
          error.message);
    return true;
}

/* It is left closed. */
static struct subject meet(const char *name)
{
    struct subject subject = {.name = name};
    if (!open_subject(&subject)) {
        puts("refused");
        exit(0);
    }
    const struct clrpeek_objects *found;
    if (!clrpeek_instances_show(subject.snapshot, "Parcel", NULL, &found, NULL) &&
        found->object_count)
        subject.object = found->objects[0]->object;
    if (!clrpeek_instances_show(subject.snapshot, "List<Parcel>", NULL, &found, NULL) &&
        found->object_count)
        subject.list = found->objects[0]->object;
    const struct clrpeek_census *census;
    if (!clrpeek_heap_census(subject.snapshot, NULL, &census, NULL) && census->type_count)
        subject.type = census->types[0]->id;
    clrpeek_target_close(subject.target);
    return subject;
}

struct trial {
    struct subject subject;
    unsigned seed;
    char *expected[COUNT];
};

/* Also prints a line for each: its name, "failed", "complete" or "partial", and its codes. */
static void ask_each_alone(struct trial *trial)
{
    for (size_t index = 0; index < COUNT; index++) {
        check(open_subject(&trial->subject), "cannot open it again");
        struct reply reply = ask(&trial->subject, index);
        compare(&trial->expected[index], &reply, index);

        const struct clrpeek_snapshot_info *all =
            clrpeek_snapshot_describe(trial->subject.snapshot);
        const char *outcome = all->complete ? "complete" : "partial";
        printf("%s %s", ALL[index].name, reply.status ? "failed" : outcome);
        const struct clrpeek_answer_info *own =
            reply.answer ? clrpeek_answer_describe(reply.answer) : NULL;
        check(!own || own->complete == all->complete, "a lone answer and its snapshot disagree");
        for (size_t i = 0; own && i < own->diagnostic_count; i++)
            printf(" %s", own->diagnostics[i]->code);
        putchar('\n');
        clrpeek_target_close(trial->subject.target);
    }
}

/* Each is asked twice. About half of the answers are freed at once, and the rest must outlast that.
 * Whether freed or not, the snapshot must tell of a partial one. */
static void ask_shuffled(struct trial *trial)
{
    size_t order[2 * COUNT];
    for (size_t i = 0; i < CP_COUNT_OF(order); i++) {
        size_t other = (size_t)rand_r(&trial->seed) % (i + 1);
        order[i] = other < i ? order[other] : 0;
        order[other] = i % COUNT;
    }
    struct reply replies[CP_COUNT_OF(order)] = {0};
    bool is_complete = true;
    for (size_t i = 0; i < CP_COUNT_OF(order); i++) {
        if (trial->subject.is_live && !suits_process(&ALL[order[i]]))
            continue;
        replies[i] = ask(&trial->subject, order[i]);
        compare(&trial->expected[order[i]], &replies[i], order[i]);
        is_complete &= !replies[i].answer || clrpeek_answer_describe(replies[i].answer)->complete;
        if (rand_r(&trial->seed) % 2) {
            clrpeek_answer_free(replies[i].answer);
            replies[i].answer = NULL;
        }
    }
    for (size_t i = 0; i < CP_COUNT_OF(order); i++) {
        if (replies[i].answer)
            compare(&trial->expected[order[i]], &replies[i], order[i]);
    }
    check(is_complete || !clrpeek_snapshot_describe(trial->subject.snapshot)->complete,
          "the snapshot forgot a partial answer");
}

static void forget(struct trial *trial)
{
    for (size_t index = 0; index < COUNT; index++) {
        free(trial->expected[index]);
        trial->expected[index] = NULL;
    }
}

/* A process moves on between snapshots, so its answers are compared only within one. */
static void *run_rounds(void *argument)
{
    struct trial *trial = argument;
    for (int round = 0; round < ROUNDS; round++) {
        if (trial->subject.is_live)
            forget(trial);
        check(open_subject(&trial->subject), "cannot open it again");
        ask_shuffled(trial);
        clrpeek_target_close(trial->subject.target);
    }
    forget(trial);
    return NULL;
}

static void run_together(char **names, size_t count)
{
    struct trial trials[TARGET_MAX];
    pthread_t threads[TARGET_MAX];
    check(count <= TARGET_MAX, "too many targets");
    for (size_t i = 0; i < count; i++) {
        trials[i] = (struct trial){.subject = meet(names[i]), .seed = (unsigned)i};
        if (!trials[i].subject.is_live)
            ask_each_alone(&trials[i]);
    }
    for (size_t i = 0; i < count; i++)
        check(!pthread_create(&threads[i], NULL, run_rounds, &trials[i]), "no thread");
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* ---- Memory, and hooks ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);

static _Thread_local bool fails_next;

void *__wrap_calloc(size_t count, size_t size)
{
    bool fails = fails_next;
    fails_next = false;
    return fails ? NULL : __real_calloc(count, size);
}

/* ThreadSanitizer knows that sem_post() releases, but has not heard of sem_clockwait(). */
void __tsan_acquire(void *address) __attribute__((weak));
int __real_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline);
int __wrap_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline);

int __wrap_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    int result = __real_sem_clockwait(semaphore, clock, deadline);
    if (result == 0 && __tsan_acquire)
        __tsan_acquire(semaphore);
    return result;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static size_t bytes_in_use(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

/* The first two turns fill the caches. The last one keeps its answers. */
static void repeat(struct subject subject)
{
    check(open_subject(&subject), "cannot open it again");
    const size_t warm = (size_t)2 * COUNT, last = warm + REPEATS;
    size_t used[3] = {0};
    for (size_t i = 0; i < last + COUNT; i++) {
        if (i == warm || i == last)
            used[i == last] = bytes_in_use();
        struct reply reply = ask(&subject, i % COUNT);
        if (i < last)
            clrpeek_answer_free(reply.answer);
    }
    used[2] = bytes_in_use();
    printf("%zu %zu %zu\n", used[0], used[1], used[2]);
    clrpeek_target_close(subject.target);
}

static bool gives_whole_stacks(const struct subject *subject)
{
    const struct clrpeek_stacks *stacks;
    return !clrpeek_stacks_walk(subject->snapshot, NULL, &stacks, NULL) &&
           clrpeek_answer_describe(stacks)->complete;
}

static void starve(struct subject starved)
{
    struct subject other = starved;
    check(open_subject(&starved) && open_subject(&other), "cannot open it again");
    fails_next = true;
    check(!gives_whole_stacks(&starved), "the failed allocation went unnoticed");
    check(!clrpeek_snapshot_describe(starved.snapshot)->complete, "its snapshot does not tell");
    check(gives_whole_stacks(&other) && clrpeek_snapshot_describe(other.snapshot)->complete,
          "the other target was spoilt");
    clrpeek_target_close(starved.target);
    clrpeek_target_close(other.target);
}

int main(int argc, char **argv)
{
    check(argc >= 3, "see the top of questions.c");
    if (strcmp(argv[1], "shuffle") == 0 && argc == 4) {
        struct trial trial = {.subject = meet(argv[2]),
                              .seed = (unsigned)strtoul(argv[3], NULL, 10)};
        ask_each_alone(&trial);
        run_rounds(&trial);
    } else if (strcmp(argv[1], "together") == 0) {
        run_together(argv + 2, (size_t)argc - 2);
    } else if (strcmp(argv[1], "repeat") == 0) {
        repeat(meet(argv[2]));
    } else {
        check(strcmp(argv[1], "starve") == 0, "see the top of questions.c");
        starve(meet(argv[2]));
    }
    return 0;
}
