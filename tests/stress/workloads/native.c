/* The native side of Interop.cs. */
#include <unistd.h>

int hold(char *buffer, int microseconds)
{
    usleep((useconds_t)microseconds);
    return buffer[0];
}

int call_back(int (*callback)(int), int depth)
{
    return callback(depth) + 1;
}
