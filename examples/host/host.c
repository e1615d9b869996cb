/* Calls a C# object from threads that Mono did not create.
 *
 *   mcs -target:library Cart.cs
 *   cc host.c $(pkg-config --cflags --libs clrpeek-embed monosgen-2) -o host
 *   ./host Cart.dll */
#include <clrpeek/embed.h>
#include <mono/jit/jit.h>
#include <mono/metadata/mono-config.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREAD_COUNT = 4,
    SHUTDOWN_MS = 5000,
};

static MonoMethod *add, *to_string;
static clrpeek_handle cart;

static void require(int status, const struct clrpeek_error *error)
{
    if (status) {
        fprintf(stderr, "host: %s\n", error->message);
        exit(1);
    }
}

static int load(void *path, struct clrpeek_error *error)
{
    MonoAssembly *assembly = mono_domain_assembly_open(mono_domain_get(), path);
    if (!assembly) {
        snprintf(error->message, sizeof(error->message), "cannot open %s", (char *)path);
        return CLRPEEK_NOT_FOUND;
    }
    MonoMethod *construct;
    struct clrpeek_embed_value made;
    require(clrpeek_embed_find(assembly, "Shop.Cart:.ctor()", &construct, error), error);
    require(clrpeek_embed_find(assembly, "Shop.Cart:Add(string,int)", &add, error), error);
    require(clrpeek_embed_find(NULL, "System.Object:ToString", &to_string, error), error);
    require(clrpeek_embed_invoke(construct, 0, NULL, 0, &made, NULL, error), error);
    /* The result belongs to this scope. A reference of our own keeps it. */
    cart = made.as.object;
    return clrpeek_handle_ref(cart, error);
}

static void *shop(void *count)
{
    struct clrpeek_error error;
    CLRPEEK_AUTO_SCOPE(scope);
    require(clrpeek_scope_enter(NULL, &scope, &error), &error);

    struct clrpeek_embed_value arguments[] = {
        {.kind = CLRPEEK_EMBED_STRING, .as.string = "tea"},
        {.kind = CLRPEEK_EMBED_INTEGER, .as.integer = *(int *)count},
    };
    const struct clrpeek_embed_exception *exception;
    int status = clrpeek_embed_invoke(add, cart, arguments, 2, NULL, &exception, &error);
    if (status == CLRPEEK_EMBED_EXCEPTION)
        puts(exception->trace);
    else
        require(status, &error);
    return NULL;
}

static int print_cart(void *label, struct clrpeek_error *error)
{
    struct clrpeek_embed_value text;
    int status = clrpeek_embed_invoke(to_string, cart, NULL, 0, &text, NULL, error);
    if (!status)
        printf("%s: %s\n", (char *)label, text.as.string);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: host Cart.dll\n", stderr);
        return 2;
    }
    struct clrpeek_error error;
    mono_config_parse(NULL);
    mono_jit_init("host");
    require(clrpeek_embed_start(NULL, &error), &error);
    require(clrpeek_scope_run(NULL, load, argv[1], &error), &error);

    pthread_t threads[THREAD_COUNT];
    int counts[THREAD_COUNT] = {0, 1, 2, 3};
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, shop, &counts[i]);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);

    require(clrpeek_scope_run(NULL, print_cart, argv[1], &error), &error);
    clrpeek_handle_unref(cart, NULL);
    require(clrpeek_embed_shutdown(SHUTDOWN_MS, &error), &error);
    return 0;
}
