// SPDX-License-Identifier: GPL-2.0
#include "image/libarchive.h"
#include "session/symbol.h"

#define LIBRARY	"libarchive.so.13"

struct libarchive la;

int libarchive_load(struct pb_error *err)
{
	const char *missing = NULL;
	static void *library;

	library = library ?: dlopen(LIBRARY, RTLD_NOW);
	if (!library)
		return pb_fail(err, ELIBACC, "%s; install libarchive13", dlerror());
#define FUNCTION(member, symbol)	(la.member = find_symbol(library, #symbol, &missing))
#include "image/libarchive_list.h"
	if (missing)
		return pb_fail(err, ELIBBAD, LIBRARY " lacks %s; install a newer one", missing);
	return 0;
}
