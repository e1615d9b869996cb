/* A CLR profiler that does what an APM agent does: it puts a prologue before each method of the
 * class Patched. The words in the variable REWRITE say how:
 *
 *   rejit, load, jit  when: on request, as the module loads, or as a method is first compiled
 *   map               it tells the runtime which old offset each new one stands for
 *   locals            it adds a local, which also makes the runtime copy the module's metadata
 *   same              it has the methods compiled again, but changes nothing
 *
 * The numbers are places in the interfaces of corprof.idl and cor.h. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef intptr_t method();
#define CALL(object, index, ...) ((*(method ***)(object))[index](object, __VA_ARGS__))

enum {
    QUERY_INTERFACE = 0,
    FACTORY_CREATE = 3,
    ALLOCATOR_ALLOC = 3,
    ON_INITIALIZE = 3,
    ON_MODULE_LOADED = 14,
    ON_JIT_STARTED = 23,
    ON_REJIT_PARAMETERS = 84,
    CALLBACK_COUNT = 128,
    GET_FUNCTION_INFO = 15,
    SET_EVENT_MASK = 16,
    GET_MODULE_INFO = 20,
    GET_MODULE_METADATA = 21,
    GET_BODY = 22,
    GET_BODY_ALLOCATOR = 23,
    SET_BODY = 24,
    SET_MAP = 29,
    REQUEST_REJIT = 73,
    CONTROL_SET_BODY = 4,
    CONTROL_SET_MAP = 5,
    IMPORT_FIND_TYPE = 9,
    IMPORT_LIST_METHODS = 18,
    IMPORT_GET_SIGNATURE = 41,
    EMIT_ADD_SIGNATURE = 23,
};

enum {
    WATCH_MODULES = 0x4,
    WATCH_JIT = 0x20,
    ENABLE_REJIT = 0x40000,
    FOR_WRITING = 1,
    FAT_FLAGS = 0x3003,
    TYPE_OBJECT = 0x1c,
    PROLOGUE = 48, /* nops */
    METHOD_MAX = 16,
};

struct header {
    uint16_t flags, max_stack;
    uint32_t code_size, locals;
};

struct map_entry {
    uint32_t old_offset, new_offset, is_accurate;
};

static const uint32_t IMPORT_ID[] = {0x7DAC8207, 0x4C75D3AE, 0x8092679B, 0x447D491A};
static const uint32_t EMIT_ID[] = {0xBA3FEE4C, 0x4E41ECB9, 0x3F18B783, 0x59D81CA4};

static void *info, *import;
static uintptr_t module;
static uint32_t tokens[METHOD_MAX], token_count, old_sizes[METHOD_MAX];
static method *callbacks[CALLBACK_COUNT], **callback = callbacks;
static method *factory_methods[5], **factory = factory_methods;

static bool wants(const char *word)
{
    const char *words = getenv("REWRITE");
    const char *found = words ? strstr(words, word) : NULL;
    return found && (found == words || found[-1] == '-');
}

static uint32_t add_local(uint32_t locals)
{
    uint8_t *old, signature[64];
    uint32_t size;
    void *emit;
    CALL(import, IMPORT_GET_SIGNATURE, locals, &old, &size);
    memcpy(signature, old, size);
    signature[1]++;
    signature[size] = TYPE_OBJECT;
    CALL(info, GET_MODULE_METADATA, module, FOR_WRITING, EMIT_ID, &emit);
    CALL(emit, EMIT_ADD_SIGNATURE, signature, size + 1, &locals);
    return locals;
}

static struct header *new_body(uint32_t token)
{
    uint8_t *old;
    uint32_t size;
    CALL(info, GET_BODY, module, token, &old, &size);
    struct header header = {FAT_FLAGS, 8, old[0] >> 2, 0};
    bool is_fat = (old[0] & 3) == 3;
    if (is_fat)
        memcpy(&header, old, sizeof(header));
    if (header.locals && wants("locals"))
        header.locals = add_local(header.locals);

    void *allocator;
    CALL(info, GET_BODY_ALLOCATOR, module, &allocator);
    struct header *body = (struct header *)CALL(allocator, ALLOCATOR_ALLOC,
                                                sizeof(header) + PROLOGUE + header.code_size);
    uint8_t *code = (uint8_t *)(body + 1);
    memset(code, 0, PROLOGUE);
    memcpy(code + PROLOGUE, old + (is_fat ? sizeof(header) : 1), header.code_size);
    *body = header;
    body->code_size += PROLOGUE;
    return body;
}

/* The runtime takes it over. */
static struct map_entry *new_map(uint32_t old_size)
{
    struct map_entry *map = calloc(old_size, sizeof(*map));
    for (uint32_t i = 0; map && i < old_size; i++)
        map[i] = (struct map_entry){i, PROLOGUE + i, true};
    return map;
}

static void replace_body(uint32_t index)
{
    struct header *body = new_body(tokens[index]);
    old_sizes[index] = body->code_size - PROLOGUE;
    CALL(info, SET_BODY, module, tokens[index], body);
}

static intptr_t on_module_loaded(void *self __attribute__((unused)), uintptr_t loaded)
{
    static const uint16_t NAME[] = u"rewritten.dll";
    uint16_t path[1024];
    uint32_t length = 0, type;
    uintptr_t base, assembly;
    CALL(info, GET_MODULE_INFO, loaded, &base, sizeof(path) / 2, &length, path, &assembly);
    if (length < sizeof(NAME) / 2 ||
        memcmp(path + length - sizeof(NAME) / 2, NAME, sizeof(NAME)) != 0)
        return 0;
    module = loaded;
    void *position = NULL;
    CALL(info, GET_MODULE_METADATA, module, 0, IMPORT_ID, &import);
    CALL(import, IMPORT_FIND_TYPE, u"Patched", 0, &type);
    CALL(import, IMPORT_LIST_METHODS, &position, type, tokens, METHOD_MAX, &token_count);
    for (uint32_t i = 0; wants("load") && i < token_count; i++)
        replace_body(i);
    return 0;
}

static intptr_t on_jit_started(void *self __attribute__((unused)), uintptr_t function)
{
    uintptr_t type, owner;
    uint32_t token;
    CALL(info, GET_FUNCTION_INFO, function, &type, &owner, &token);
    for (uint32_t i = 0; owner == module && i < token_count; i++) {
        if (tokens[i] == token && wants("jit") && !old_sizes[i])
            replace_body(i);
        if (tokens[i] == token && wants("map") && old_sizes[i])
            CALL(info, SET_MAP, function, true, old_sizes[i], new_map(old_sizes[i]));
    }
    return 0;
}

static intptr_t on_rejit_parameters(void *self __attribute__((unused)),
                                    uintptr_t owner __attribute__((unused)), uint32_t token,
                                    void *control)
{
    if (wants("same"))
        return 0;
    struct header *body = new_body(token);
    uint32_t old_size = body->code_size - PROLOGUE;
    CALL(control, CONTROL_SET_BODY, sizeof(*body) + body->code_size, body);
    if (wants("map"))
        CALL(control, CONTROL_SET_MAP, old_size, new_map(old_size));
    return 0;
}

static void *request(void *unused)
{
    for (uint32_t i = 0; i < token_count; i++)
        CALL(info, REQUEST_REJIT, 1, &module, &tokens[i]);
    return unused;
}

/* The runtime refuses the request from a managed thread. */
void request_rejit(void)
{
    pthread_t thread;
    if (wants("rejit") && pthread_create(&thread, NULL, request, NULL) == 0)
        pthread_join(thread, NULL);
}

static intptr_t on_initialize(void *self __attribute__((unused)), void *runtime)
{
    info = runtime;
    return CALL(info, SET_EVENT_MASK, WATCH_MODULES | WATCH_JIT | ENABLE_REJIT);
}

static intptr_t succeed(void)
{
    return 0;
}

/* The first word tells IUnknown, IClassFactory and ICorProfilerCallback 1 to 4. */
static intptr_t query_interface(void *self, const uint32_t *id, void **found)
{
    bool is_known = *id <= 1 || *id == 0x176FBED1 || *id == 0x8A8CC829 || *id == 0x4FD2ED52 ||
                    *id == 0x7B63B2E3;
    *found = is_known ? self : NULL;
    return is_known ? 0 : (int32_t)0x80004002;
}

static intptr_t create(void *self __attribute__((unused)), void *outer __attribute__((unused)),
                       void *id __attribute__((unused)), void **made)
{
    *made = (void *)&callback;
    return 0;
}

int DllGetClassObject(void *class __attribute__((unused)), void *id __attribute__((unused)),
                      void **made)
{
    for (size_t i = 0; i < CALLBACK_COUNT; i++)
        callbacks[i] = factory_methods[i % 5] = succeed;
    callbacks[QUERY_INTERFACE] = factory_methods[QUERY_INTERFACE] = query_interface;
    callbacks[ON_INITIALIZE] = on_initialize;
    callbacks[ON_MODULE_LOADED] = on_module_loaded;
    callbacks[ON_JIT_STARTED] = on_jit_started;
    callbacks[ON_REJIT_PARAMETERS] = on_rejit_parameters;
    factory_methods[FACTORY_CREATE] = create;
    *made = (void *)&factory;
    return 0;
}
