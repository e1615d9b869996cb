#include "heap/subject.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "common/terminal.h"

bool subject_parse(const char *word, struct subject *subject)
{
    if (*word && !isdigit((unsigned char)*word)) {
        *subject = (struct subject){.type = word};
        return true;
    }
    char *end;
    errno = 0;
    *subject = (struct subject){.address = strtoull(word, &end, 16)};
    if (*word && !*end && !errno)
        return true;
    report_error("'%s' is neither an address, such as 0x7f3a10c0, nor the name of a type", word);
    return false;
}
