/* The contents of objects and variables. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_VALUES_H
#define CLRPEEK_VALUES_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

struct clrpeek_variables;

#ifdef __cplusplus
}
#endif

#endif
