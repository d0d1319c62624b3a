/* SPDX-License-Identifier: GPL-2.0 */
/* For the libraries that are loaded only when they are needed. */
#ifndef PBOX_SYMBOL_H
#define PBOX_SYMBOL_H

#include <dlfcn.h>

/* Sets @missing if @library lacks it, so that a whole table can be checked once. */
static inline void *find_symbol(void *library, const char *symbol, const char **missing)
{
	void *function = dlsym(library, symbol);

	if (!function)
		*missing = symbol;
	return function;
}

#endif /* PBOX_SYMBOL_H */
