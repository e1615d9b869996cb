#include <pthread.h>

int call_back(int (*callback)(int))
{
    return callback(1) + 1;
}

static void *foreign_main(void *callback)
{
    return (void *)(long)call_back(callback);
}

void start_foreign(int (*callback)(int))
{
    pthread_t thread;
    pthread_create(&thread, NULL, foreign_main, callback);
}

/* Calls back from code that has no call frame information, and keeps no frame pointer. */
__asm__(".globl call_back_blindly\n"
        ".type call_back_blindly, @function\n"
        "call_back_blindly:\n"
#if defined(__x86_64__)
        "    sub $24, %rsp\n"
        "    call *%rdi\n"
        "    add $24, %rsp\n"
#else
        "    sub sp, sp, #32\n"
        "    str x30, [sp, #24]\n"
        "    blr x0\n"
        "    ldr x30, [sp, #24]\n"
        "    add sp, sp, #32\n"
#endif
        "    ret\n"
        ".size call_back_blindly, . - call_back_blindly\n");
