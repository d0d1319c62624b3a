/* SPDX-License-Identifier: GPL-2.0 */
/* Single keys from standard input. */
#ifndef PBCTL_KEYS_H
#define PBCTL_KEYS_H

#include "error.h"

#define KEY_NONE	(-1)	/* white space */
#define KEY_BURST	(-2)	/* several bytes at once: a paste, or a function key */
#define KEY_QUIT	'q'	/* also the end of input */

/* Makes the terminal hand over each key, unechoed, until the process ends in any way. */
int keys_take_terminal(struct pb_error *err);
/* Call it when standard input is readable. */
int keys_read(void);
/* Drops what a terminal sends until it has been quiet for a while.  KEY_QUIT or KEY_NONE. */
int keys_drop_typed_ahead(void);

#endif /* PBCTL_KEYS_H */
