/* SPDX-License-Identifier: GPL-2.0 */
/* The hash by which a replay knows a request again.  Records hold it, so it must never change. */
#ifndef PBOX_PARSE_KEY_H
#define PBOX_PARSE_KEY_H

#include <stddef.h>

#define REQUEST_KEY_SIZE	65

struct request_key;

/*
 * @url and the body are the redacted ones.  @content_type may be NULL; if it names a multipart
 * boundary, that is left out wherever it follows "--" in the body.
 */
struct request_key *request_key_new(const char *method, const char *url, const char *content_type);
void request_key_feed(struct request_key *key, const void *data, size_t len);
/* Writes the SHA-256 in hex.  After this, @key can only be freed. */
void request_key_end(struct request_key *key, char hex[REQUEST_KEY_SIZE]);
void request_key_free(struct request_key *key);

#endif /* PBOX_PARSE_KEY_H */
