/* Symbolicating logged stack traces. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_TRACES_H
#define CLRPEEK_TRACES_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
