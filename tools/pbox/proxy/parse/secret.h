/* SPDX-License-Identifier: GPL-2.0 */
/* The values of --secret: into requests for their hosts, and out of all that comes back. */
#ifndef PBOX_PARSE_SECRET_H
#define PBOX_PARSE_SECRET_H

#include "dest.h"
#include "scrub.h"

#define SECRETS_MAX	64

struct secrets;

struct secrets *secrets_new(void);
void secrets_free(struct secrets *secrets);

/*
 * As MESSAGE_SECRET has them.  @placeholder is 8 to 4096 letters and digits; @value is as many
 * printable ASCII bytes, or has @len 0 in a replay.  No error repeats the value.
 */
int secrets_add(struct secrets *secrets, const char *name, const char *placeholder,
		const char *dest, const void *value, size_t len, struct pb_error *err);

/*
 * Puts values in the place of placeholders in @target, which is replaced and from malloc(), and in
 * the values of @fields but Host, also within Basic credentials.  Give it copies: the result is
 * for the server alone.
 *
 * @to is where the request will really go: a host, or else an address, and a port.  A secret goes
 * only there where its dest says; without @tls, only if that names the port, and never to 443.
 *
 * Returns a new array of the names that were swapped in, which may be empty.  In a replay it
 * returns the same and changes nothing.
 */
json_t *secrets_swap(const struct secrets *secrets, const struct pb_dest *to, bool tls,
		     char **target, struct http_fields *fields);

/*
 * For all that comes from @from: heads, decompressed bodies and error texts.  It finds every
 * secret's whole value, and parts of those that belong to that host.  @from may be NULL.
 */
struct scrubber *secrets_scrubber(const struct secrets *secrets, const struct pb_dest *from);
/* Whether there is any value to find; if so, no answer may pass in a form that hides it. */
bool secrets_have_values(const struct secrets *secrets);

/* The length of the placeholder that @text begins with, or 0. */
size_t secrets_placeholder_at(const struct secrets *secrets, const char *text, size_t len);

#endif /* PBOX_PARSE_SECRET_H */
