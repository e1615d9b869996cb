#include <stdlib.h>

__attribute__((noinline)) static int load(const volatile int *address)
{
    return *address;
}

int read_at(const int *address)
{
    return load(address) + 1;
}

int call_at(int (*function)(void))
{
    return function() + 1;
}

int give_up(void)
{
    abort();
}
