#include "unwind/capstone.h"

cp_status cp_capstone_bind(struct cp_capstone *capstone, struct clrpeek_error *error)
{
    (void)error;
    *capstone = (struct cp_capstone){.open = cs_open,
                                     .set_option = cs_option,
                                     .allocate = cs_malloc,
                                     .next = cs_disasm_iter,
                                     .free = cs_free,
                                     .close = cs_close};
    return CLRPEEK_OK;
}
