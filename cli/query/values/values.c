#include "query/values/values.h"

int query_values_register(struct query_session *session)
{
    (void)session;
    return SQLITE_OK;
}
