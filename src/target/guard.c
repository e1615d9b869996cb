#include "target/guard.h"

#include <string.h>

#include "target/process.h"

bool cp_guard_arm(struct cp_guard *guard, struct cp_source *source)
{
    struct iovec words[CP_GUARD_WORDS_MAX];
    for (size_t i = 0; i < guard->count; i++)
        words[i] = cp_process_piece(guard->addresses[i], sizeof(*guard->values));
    struct iovec values = {guard->values, guard->count * sizeof(*guard->values)};
    return !guard->count || cp_process_gather(cp_process_of(source), values, words, guard->count) ==
                                (ssize_t)values.iov_len;
}

bool cp_guard_holds(const struct cp_guard *guard, struct cp_source *source)
{
    struct cp_guard now = *guard;
    return cp_guard_arm(&now, source) && memcmp(now.values, guard->values, sizeof(now.values)) == 0;
}
