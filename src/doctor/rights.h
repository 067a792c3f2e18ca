/* What the checks of the machine and of a process have in common. */
#pragma once

#include <stdbool.h>

/* Whether we have a capability where the kernel asks for it: outside any user namespace. */
bool has_right(unsigned capability);

/* The command with which jitlens gets every right. */
const char *mend_by_rights(void);

/* The command that lets us read other processes of our user, or NULL where none is needed. */
const char *mend_for_yama(void);
