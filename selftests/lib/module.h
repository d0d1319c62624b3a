/* SPDX-License-Identifier: GPL-2.0 */
/* Loading and unloading the module.  Failures are negative errnos. */
#ifndef SELFTESTS_MODULE_H
#define SELFTESTS_MODULE_H

#include <stdbool.h>

/* From $PBOX_KO or, without that, by modprobe. */
int module_load(void);
/* -EWOULDBLOCK if it is in use. */
int module_unload(void);
/* Whether it is loaded, and nothing holds a reference to it. */
bool module_is_idle(void);

#endif /* SELFTESTS_MODULE_H */
