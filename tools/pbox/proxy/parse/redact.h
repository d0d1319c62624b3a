/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps the credentials that a sandbox brings itself out of the record of one exchange.  In the
 * request they become REDACT_MARK, whatever their length, while placeholders stay.  The redactor
 * remembers them, so that they can be overwritten with "*" in the recorded copy of the answer.
 */
#ifndef PBOX_PARSE_REDACT_H
#define PBOX_PARSE_REDACT_H

#include "secret.h"

#define REDACT_MARK		"[redacted]"
/* Hidden of one body, so that no field's name keeps bulk data out of the record. */
#define REDACT_BODY_MAX		(64 << 10)
/* Remembered for the answer. */
#define REDACT_VALUES_MAX	64
#define REDACT_BYTES_MAX	(16 << 10)

struct redactor;

/* @secrets must outlive it. */
struct redactor *redactor_new(const struct secrets *secrets);
void redactor_free(struct redactor *redactor);

/* A whole URL or a target.  Returns a string for the caller to free. */
char *redact_url(struct redactor *redactor, const char *url);
/* In place, so give it a copy.  It also notes the Content-Type, for the body. */
void redact_fields(struct redactor *redactor, struct http_fields *fields);

/*
 * Takes the next piece of the body, and returns what is to be recorded: bytes of @data or of the
 * redactor, valid until the next of these calls.  There may be more or fewer than @len.  A body
 * that begins as JSON is taken for JSON, whatever its type; what is neither that nor a form passes.
 */
struct span redact_body(struct redactor *redactor, const void *data, size_t len);
/* Returns the rest.  Another body may follow, such as the next message of a WebSocket. */
struct span redact_body_end(struct redactor *redactor);

/*
 * For the recorded copy of the answer, after the scrubber of secrets.  It is the redactor's, and
 * also finds what is redacted later.
 */
struct scrubber *redact_scrubber(struct redactor *redactor);

#endif /* PBOX_PARSE_REDACT_H */
