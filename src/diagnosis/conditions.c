#include "diagnosis/conditions.h"

#include <string.h>

#include "print/reading.h"

/* The ways in which a line may be given. */
enum form {
    SHARE = 1 << 0,
    LOAD = 1 << 1, /* a percentage that may pass 100 */
    SIZE = 1 << 2,
    COUNT = 1 << 3,
    DURATION = 1 << 4,
    GROWTH = 1 << 5,
};

static const struct spelling {
    const char *name;
    unsigned forms;
    const char *examples;
} SPELLINGS[] = {
    [CP_WHEN_MEMORY] = {"memory", SHARE | SIZE, "'memory>2GB' or 'memory>90%'"},
    [CP_WHEN_HEAP] = {"heap", SHARE | SIZE, "'heap>1GB' or 'heap>80%'"},
    [CP_WHEN_DESCRIPTORS] = {"descriptors", SHARE | COUNT,
                             "'descriptors>5000' or 'descriptors>80%'"},
    [CP_WHEN_MEMORY_GROWTH] = {"memory-growth", GROWTH, "'memory-growth>200MB/10min'"},
    [CP_WHEN_HEAP_GROWTH] = {"heap-growth", GROWTH, "'heap-growth>200MB/10min'"},
    [CP_WHEN_CPU] = {"cpu", LOAD, "'cpu>150%', where 100% is one core"},
    [CP_WHEN_GC] = {"gc", SHARE, "'gc>20%'"},
    [CP_WHEN_STARVATION] = {"starvation", 0, "'starvation'"},
    [CP_WHEN_DEADLOCK] = {"deadlock", 0, "'deadlock'"},
    [CP_WHEN_REQUEST_AGE] = {"request-age", DURATION, "'request-age>30s'"},
};

static bool read_line(const char *text, unsigned forms, struct cp_condition *condition)
{
    const char *rest = text;
    double number;
    if (!cp_take_number(&rest, &number))
        return false;
    if (strcmp(rest, "%") == 0) {
        condition->percent = number;
        return forms & LOAD || (forms & SHARE && number < 100);
    }
    if (forms & COUNT) {
        condition->amount = (uint64_t)number;
        return !*rest && (double)condition->amount == number;
    }
    rest = text;
    if (forms & DURATION)
        return cp_take_duration(&rest, &condition->amount) && !*rest;
    if (!(forms & (SIZE | GROWTH)) || !cp_take_size(&rest, &condition->amount))
        return false;
    if (forms & GROWTH && (*rest++ != '/' || !cp_take_duration(&rest, &condition->window_us)))
        return false;
    return !*rest;
}

/* A colon stands for the `>` where quoting that is a bother. */
cp_status cp_condition_parse(const char *text, struct cp_condition *condition,
                             struct clrpeek_error *error)
{
    size_t length = strcspn(text, ">:<= ");
    const char *rest = text + length + strspn(text + length, " ");
    for (size_t kind = 0; kind < CP_COUNT_OF(SPELLINGS); kind++) {
        const struct spelling *spelling = &SPELLINGS[kind];
        if (strlen(spelling->name) != length || strncmp(text, spelling->name, length) != 0)
            continue;
        *condition = (struct cp_condition){kind, .name = spelling->name};
        bool has_line = *rest == '>' || *rest == ':';
        if (has_line ? read_line(rest + 1 + strspn(rest + 1, " "), spelling->forms, condition)
                     : !*rest && !spelling->forms)
            return CLRPEEK_OK;
        return cp_fail(error, CLRPEEK_INVALID, "'%.100s' is no condition; write it as %s%s", text,
                       spelling->examples, *rest ? "" : ", with the quotes");
    }
    return cp_fail(error, CLRPEEK_INVALID,
                   "'%.100s' is no condition; there are memory, memory-growth, heap, heap-growth, "
                   "descriptors, cpu, gc, starvation, deadlock and request-age",
                   text);
}
