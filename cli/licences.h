/* The terms of clrpeek, and of other people's code in it. */
#pragma once

void licences_print(void);
