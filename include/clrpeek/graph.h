/* Who refers to whom: retained sizes and root paths. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_GRAPH_H
#define CLRPEEK_GRAPH_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
