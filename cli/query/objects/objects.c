#include "query/objects/objects.h"

int query_objects_register(struct query_session *session)
{
    (void)session;
    return SQLITE_OK;
}
