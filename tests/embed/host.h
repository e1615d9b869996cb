/* What the hosts that test libclrpeek-embed share. Each is run as `HOST ASSEMBLY CASE`, and
 * prints "ok" last, since Mono can exit with status 0 after a crash. */
#pragma once

#include <clrpeek/embed.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "shared/mono_api.h"

#define CHECK(condition) check(condition, #condition, __LINE__)
#define EXPECT(status, call) CHECK((call) == (status))
#define OK(call) EXPECT(CLRPEEK_OK, call)

#define INTEGER(value) ((struct clrpeek_embed_value){CLRPEEK_EMBED_INTEGER, .as.integer = (value)})
#define REAL(value) ((struct clrpeek_embed_value){CLRPEEK_EMBED_REAL, .as.real = (value)})
#define STRING(value) ((struct clrpeek_embed_value){CLRPEEK_EMBED_STRING, .as.string = (value)})
#define OBJECT(value) ((struct clrpeek_embed_value){CLRPEEK_EMBED_OBJECT, .as.object = (value)})

/* A list of arguments, and its length. */
#define WITH(...)                                                                                  \
    (struct clrpeek_embed_value[]){__VA_ARGS__},                                                   \
        CP_COUNT_OF(((struct clrpeek_embed_value[]){__VA_ARGS__}))
#define NOTHING NULL, 0

struct host_case {
    const char *name;
    void (*run)(void);
    uint64_t flags; /* for clrpeek_embed_start */
};

extern const struct host_case host_cases[]; /* ends with a zeroed one */
extern const char *host_assembly;
extern __thread struct clrpeek_error error;

void check(bool holds, const char *text, int line);

/* These need a scope. */
int try_call(const char *description, clrpeek_handle self,
             const struct clrpeek_embed_value *arguments, size_t count,
             struct clrpeek_embed_value *result);
struct clrpeek_embed_value call(const char *description, clrpeek_handle self,
                                const struct clrpeek_embed_value *arguments, size_t count);

/* Allocates and collects, in a scope of its own. */
void work(void);

pthread_t spawn(void (*function)(void));
void on_thread(void (*function)(void));
