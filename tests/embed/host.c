#include "host.h"

#include <mono/metadata/mono-config.h>

const char *host_assembly;
__thread struct clrpeek_error error;

void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s does not hold; last error: %s\n", line, text, error.message);
    _exit(1);
}

int try_call(const char *description, clrpeek_handle self,
             const struct clrpeek_embed_value *arguments, size_t count,
             struct clrpeek_embed_value *result)
{
    MonoMethod *method;
    int status = clrpeek_embed_find(NULL, description, &method, &error);
    return status ? status
                  : clrpeek_embed_invoke(method, self, arguments, count, result, NULL, &error);
}

struct clrpeek_embed_value call(const char *description, clrpeek_handle self,
                                const struct clrpeek_embed_value *arguments, size_t count)
{
    struct clrpeek_embed_value result = {0};
    OK(try_call(description, self, arguments, count, &result));
    return result;
}

void work(void)
{
    CLRPEEK_AUTO_SCOPE(scope);
    OK(clrpeek_scope_enter(NULL, &scope, &error));
    CHECK(call("Hosted.Calls:Churn", 0, NOTHING).as.integer == 1000);
    call("Hosted.Calls:Collect", 0, NOTHING);
}

static void *run_function(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

pthread_t spawn(void (*function)(void))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_function, function) == 0);
    return thread;
}

void on_thread(void (*function)(void))
{
    pthread_join(spawn(function), NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const struct host_case *chosen = host_cases;
    while (chosen->name && strcmp(chosen->name, argv[2]) != 0)
        chosen++;
    CHECK(chosen->name);
    setvbuf(stdout, NULL, _IOLBF, 0);

    mono_set_dirs(getenv("HOST_LIBRARIES"), getenv("HOST_SETTINGS"));
    mono_config_parse(NULL);
    const char *mode = getenv("HOST_MODE");
    if (mode)
        mono_jit_set_aot_mode((MonoAotMode)strtol(mode, NULL, 10));
    clrpeek_scope scope;
    EXPECT(CLRPEEK_EMBED_NOT_RUNNING, clrpeek_embed_start(NULL, &error));
    MonoDomain *domain = mono_jit_init("host");
    EXPECT(CLRPEEK_EMBED_NOT_RUNNING, clrpeek_scope_enter(NULL, &scope, &error));
    struct clrpeek_embed_options options = {sizeof(options), .flags = chosen->flags};
    OK(clrpeek_embed_start(&options, &error));

    OK(clrpeek_scope_enter(NULL, &scope, &error));
    host_assembly = argv[1];
    CHECK(mono_domain_assembly_open(domain, host_assembly));
    OK(clrpeek_scope_leave(scope, &error));
    chosen->run();
    puts("ok");
    return 0;
}
