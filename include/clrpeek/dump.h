/* Writing a core. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_DUMP_H
#define CLRPEEK_DUMP_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
