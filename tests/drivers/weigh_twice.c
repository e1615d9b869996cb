/* weigh_twice PID alloc|locks SUBJECT: through the public header, samples until a stack has that
 * type or lock, clears the profile, and does so again. The weights must add up each time. */
#include <clrpeek/clrpeek.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tally {
    const char *subject;
    uint64_t weight;
    bool is_found;
};

static void add(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct tally *tally = context;
    tally->weight += stack->weight;
    tally->is_found |=
        stack->subject && strcmp(stack->subject->function->name, tally->subject) == 0;
}

static bool adds_up(struct clrpeek_profiler *profiler, struct tally *tally)
{
    *tally = (struct tally){.subject = tally->subject};
    clrpeek_profiler_visit(profiler, add, tally);
    return tally->weight == clrpeek_profiler_describe(profiler)->weight;
}

static bool sample_until_found(struct clrpeek_profiler *profiler, struct tally *tally)
{
    do {
        if (clrpeek_profiler_run(profiler, 50000, NULL) || !adds_up(profiler, tally))
            return false;
    } while (!tally->is_found);
    return puts("found") >= 0;
}

static bool clear(struct clrpeek_profiler *profiler, struct tally *tally)
{
    clrpeek_profiler_clear(profiler);
    return adds_up(profiler, tally) && !tally->weight && puts("cleared") >= 0;
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    const struct clrpeek_profiler_options options = {.size = sizeof(options),
                                                     .flags = strcmp(words[2], "locks") == 0
                                                                  ? CLRPEEK_PROFILER_LOCKS
                                                                  : CLRPEEK_PROFILER_ALLOCATIONS};
    struct clrpeek_target *target = NULL;
    struct clrpeek_profiler *profiler = NULL;
    struct tally tally = {.subject = words[3]};
    struct clrpeek_error error = {0};
    bool is_sound =
        !clrpeek_target_open_process((int32_t)strtol(words[1], NULL, 10), NULL, &target, &error) &&
        !clrpeek_profiler_start(target, &options, &profiler, &error) &&
        sample_until_found(profiler, &tally) && clear(profiler, &tally) &&
        sample_until_found(profiler, &tally);
    fputs(error.message, stderr);
    clrpeek_profiler_free(profiler);
    clrpeek_target_close(target);
    return !is_sound;
}
