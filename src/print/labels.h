/* Short names for methods, where a whole one would be cut off before it came to the method. */
#pragma once

#include <clrpeek/profile.h>

struct cp_label {
    char text[256];
};

/* `Orders.Get` for `Shop.Web.Orders<int>.Get(int)`: a method and its class, without namespaces,
 * generic arguments or parameters. The result is in `room`, or is the function's name itself if
 * that is no method's or cannot be taken apart. */
const char *cp_function_label(const struct clrpeek_function *function, struct cp_label *room);
