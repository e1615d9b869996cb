/* What keeps objects alive. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_ROOTS_H
#define CLRPEEK_ROOTS_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
