/* What fills the heap, and whether it is sound. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_HEAP_H
#define CLRPEEK_HEAP_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
