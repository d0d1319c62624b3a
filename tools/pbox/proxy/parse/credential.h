/* SPDX-License-Identifier: GPL-2.0 */
/* The names under which credentials travel.  Documentation/secrets.rst lists them too. */
#ifndef PBOX_PARSE_CREDENTIAL_H
#define PBOX_PARSE_CREDENTIAL_H

#include <stdbool.h>
#include <stddef.h>

#define CREDENTIAL_NAME_MAX	128

enum credential_place {
	IN_HEADER = 1,
	IN_QUERY = 2,
	IN_BODY = 4,
};

/* Case, punctuation and percent-encoding do not count: api_key, apiKey and Api-Key are one. */
bool is_credential_name(const char *name, size_t len, enum credential_place place);

/* The length of the well-known scheme that @value begins with, such as "Bearer ", or 0. */
size_t credential_scheme(const char *value);

#endif /* PBOX_PARSE_CREDENTIAL_H */
