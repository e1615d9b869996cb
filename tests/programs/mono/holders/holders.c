/* Holds objects as only native code can. The runtime that loads this library provides the
 * functions. */
#include <stdint.h>
#include <string.h>

enum toggle_status {
    TOGGLE_DROP,
    TOGGLE_STRONG,
    TOGGLE_WEAK,
};

void *mono_gchandle_get_target(uint32_t handle);
void *mono_object_get_class(void *object);
const char *mono_class_get_name(void *klass);
void mono_gc_toggleref_register_callback(enum toggle_status (*callback)(void *object));
void mono_gc_toggleref_add(void *object, int32_t is_strong);

void add_toggle_ref(uintptr_t handle);
void hide_address(uintptr_t handle);
void spin_with_address(void);
int is_spinning(void);

static uintptr_t inverted_address;
static volatile int spinning;

static enum toggle_status status_of(void *object)
{
    const char *name = mono_class_get_name(mono_object_get_class(object));
    return strcmp(name, "StrongToggle") == 0 ? TOGGLE_STRONG : TOGGLE_WEAK;
}

void add_toggle_ref(uintptr_t handle)
{
    void *object = mono_gchandle_get_target((uint32_t)handle);
    mono_gc_toggleref_register_callback(status_of);
    mono_gc_toggleref_add(object, status_of(object) == TOGGLE_STRONG);
}

void hide_address(uintptr_t handle)
{
    inverted_address = ~(uintptr_t)mono_gchandle_get_target((uint32_t)handle);
}

/* The address itself is nowhere but in the sixth vector register. */
void spin_with_address(void)
{
#if defined(__x86_64__)
    __asm__ volatile("movq %1, %%xmm5\n"
                     "pcmpeqd %%xmm6, %%xmm6\n"
                     "pxor %%xmm6, %%xmm5\n"
                     "movl $1, %0\n"
                     "1: pause\n"
                     "jmp 1b"
                     : "=m"(spinning)
                     : "m"(inverted_address)
                     : "xmm5", "xmm6");
#else
    __asm__ volatile("ldr d5, %1\n"
                     "not v5.8b, v5.8b\n"
                     "str %w2, %0\n"
                     "1: yield\n"
                     "b 1b"
                     : "=Q"(spinning)
                     : "Q"(inverted_address), "r"(1)
                     : "v5");
#endif
}

int is_spinning(void)
{
    return spinning;
}
