/* The graph in the JSON format that V8 writes and Chrome's DevTools read. */
#pragma once

#include "analysis/graph/graph.h"

CP_CHECKED cp_status cp_heapsnapshot_write(const struct cp_graph *graph, int fd,
                                           struct clrpeek_error *error);
