/* SPDX-License-Identifier: GPL-2.0 */
/* For the unit tests of the proxy's parsers. */
#ifndef PBOX_TEST_PROXY_PARSE_H
#define PBOX_TEST_PROXY_PARSE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <cmocka.h>

#include "proxy/parse/bytes.h"
#include "session/alloc.h"

/* A literal that may hold NULs. */
#define SPAN(literal)	{ literal, sizeof(literal) - 1 }

/* Tables are run with each of these as the size of a piece. */
#define for_each_step(step) for (size_t step = 1; step < (1U << 20); step += step * step)

static inline void add_span(struct bytes *bytes, struct span span)
{
	bytes_add(bytes, span.data, span.len);
}

static inline void add_times(struct bytes *bytes, const char *text, size_t times)
{
	while (times--)
		bytes_add_text(bytes, text);
}

static inline void add_random(struct bytes *bytes, const char *alphabet, size_t len,
			      unsigned short seed[3])
{
	bytes_add(bytes, "", 0);
	while (len--)
		bytes_add_char(bytes, alphabet[nrand48(seed) % strlen(alphabet)]);
}

/* Consumes @json. */
static inline void assert_json(json_t *json, const char *expected)
{
	__autofree char *text = json ? json_dumps(json, JSON_COMPACT) : xstrdup("none");

	json_decref(json);
	assert_string_equal(text, expected);
}

#endif /* PBOX_TEST_PROXY_PARSE_H */
