#include "licences.h"

#include <stdio.h>

static const char LICENCE[] = {
#include "LICENSE.inc"
};

static const char NOTICES[] = {
#include "NOTICES.inc"
};

/* Only the static executable has it; see packaging/linked_licences.sh. */
extern const unsigned char linked_licences[] __attribute__((weak));

void licences_print(void)
{
    printf("%s\n\n%s%s", LICENCE, NOTICES, linked_licences ? (const char *)linked_licences : "");
}
