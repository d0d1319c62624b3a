// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "image/libarchive.h"

#define LIBRARY	"libarchive.so.13"

#define LIBARCHIVE_SYMBOL(name)	{ "archive_" #name, offsetof(struct libarchive, name) },
#define ZLIB_SYMBOL(name)	{ #name, offsetof(struct libarchive, name) },

static const struct {
	char name[48];
	size_t offset;
} symbols[] = {
	{ "archive_errno", offsetof(struct libarchive, error_number) },
	LIBARCHIVE_FUNCTIONS(LIBARCHIVE_SYMBOL)
	ZLIB_FUNCTIONS(ZLIB_SYMBOL)
};

struct libarchive la;

int libarchive_load(struct pb_error *err)
{
	static void *library;

	library = library ?: dlopen(LIBRARY, RTLD_NOW);
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		void *function = library ? dlsym(library, symbols[i].name) : NULL;

		if (!function)
			return pb_fail(err, ELIBACC, "%s; install libarchive13", dlerror());
		memcpy((char *)&la + symbols[i].offset, &function, sizeof(function));
	}
	return 0;
}
