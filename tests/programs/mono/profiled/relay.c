int relay(int (*callback)(int), int value)
{
    return callback(value) + 1; /* the call back */
}
