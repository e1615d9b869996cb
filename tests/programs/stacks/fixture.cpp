// Native frames for the stack tests, which find line numbers by the "at:" comments.
#include <signal.h>
#include <unistd.h>

namespace fixture
{
struct Gate {
    int wait(int value);
};

__attribute__((noipa)) int Gate::wait(int value)
{
    while (value == 0)
        pause(); // at: wait
    return value;
}

template <typename T> __attribute__((noipa)) T relay(T (*callback)(T))
{
    return callback(7); // at: relay
}

__attribute__((noipa)) void on_signal(int)
{
    Gate().wait(0); // at: on_signal
}
} // namespace fixture

extern "C" int fixture_block(int value)
{
    return fixture::Gate().wait(value); // at: fixture_block
}

extern "C" int fixture_block_named(const char *, int value)
{
    return fixture::Gate().wait(value); // at: fixture_block_named
}

extern "C" int fixture_block_in_handler(int value)
{
    signal(SIGUSR2, fixture::on_signal);
    return raise(SIGUSR2) + value; // at: fixture_block_in_handler
}

extern "C" int fixture_call(int (*callback)(int))
{
    return fixture::relay(callback); // at: fixture_call
}
