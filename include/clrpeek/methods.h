/* Finding and describing methods. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_METHODS_H
#define CLRPEEK_METHODS_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
