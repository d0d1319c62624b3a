// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>

#include "image/libarchive.h"

#define LIBRARY	"libarchive.so.13"

struct libarchive la;

static void *find(void *library, const char *symbol, const char **missing)
{
	void *function = dlsym(library, symbol);

	if (!function)
		*missing = symbol;
	return function;
}

int libarchive_load(struct pb_error *err)
{
	const char *missing = NULL;
	static void *library;

	library = library ?: dlopen(LIBRARY, RTLD_NOW);
	if (!library)
		return pb_fail(err, ELIBACC, "%s; install libarchive13", dlerror());
#define FUNCTION(member, symbol)	(la.member = find(library, #symbol, &missing))
#include "image/libarchive_list.h"
	if (missing)
		return pb_fail(err, ELIBBAD, LIBRARY " lacks %s; install a newer one", missing);
	return 0;
}
