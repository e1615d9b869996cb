/* Where the prompt's history is kept: clrpeek/history in the state folder of the XDG Base Directory
 * Specification. A query may quote the target's data, so only its user can read the file. */
#pragma once

/* Gives a descriptor, or -1 if there is no place that is the user's alone. */
int history_file_open(void);
