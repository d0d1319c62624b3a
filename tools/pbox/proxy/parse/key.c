// SPDX-License-Identifier: GPL-2.0
/* The hash is of the method, a NUL, the URL, a NUL and the body. */
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "fields.h"
#include "key.h"
#include "session/alloc.h"

/* RFC 2046 allows 70, and servers take more. */
#define BOUNDARY_MAX	256

struct request_key {
	EVP_MD_CTX *hash;
	struct bytes delimiter;		/* "--" and the boundary, or empty */
	struct bytes held;		/* shorter than that between calls */
};

static void hash(struct request_key *key, const void *data, size_t len)
{
	must(EVP_DigestUpdate(key->hash, data, len) ? key : NULL);
}

static struct span find_boundary(const char *type)
{
	const char *at = type && !strncasecmp(type, "multipart/", 10) ? type : "";

	while ((at = strchr(at, ';'))) {
		at += 1 + strspn(at + 1, " \t");
		if (strncasecmp(at, "boundary=", 9) != 0)
			continue;
		at += 9;
		if (*at == '"')
			return (struct span){ at + 1, strcspn(at + 1, "\"") };
		return (struct span){ at, strcspn(at, "; \t") };
	}
	return (struct span){ "", 0 };
}

struct request_key *request_key_new(const char *method, const char *url, const char *content_type)
{
	struct span boundary = find_boundary(content_type);
	struct request_key *key = xnew(struct request_key);

	key->hash = must(EVP_MD_CTX_new());
	must(EVP_DigestInit_ex(key->hash, EVP_sha256(), NULL) ? key : NULL);
	hash(key, method, strlen(method) + 1);
	hash(key, url, strlen(url) + 1);
	if (boundary.len && boundary.len <= BOUNDARY_MAX) {
		bytes_add_text(&key->delimiter, "--");
		bytes_add(&key->delimiter, boundary.data, boundary.len);
	}
	return key;
}

void request_key_feed(struct request_key *key, const void *data, size_t len)
{
	const struct bytes *delimiter = &key->delimiter;
	const char *at, *end, *found;

	if (!delimiter->len) {
		hash(key, data, len);
		return;
	}
	bytes_add(&key->held, data, len);
	at = key->held.data;
	end = at + key->held.len;
	while ((found = memmem(at, end - at, delimiter->data, delimiter->len))) {
		hash(key, at, found - at + strlen("--"));
		at = found + delimiter->len;
	}
	if ((size_t)(end - at) >= delimiter->len) {
		hash(key, at, end - at - delimiter->len + 1);
		at = end - delimiter->len + 1;
	}
	key->held.len = end - at;
	memmove(key->held.data, at, key->held.len);
}

void request_key_end(struct request_key *key, char hex[REQUEST_KEY_SIZE])
{
	unsigned char digest[SHA256_DIGEST_LENGTH];

	hash(key, key->held.data, key->held.len);
	must(EVP_DigestFinal_ex(key->hash, digest, NULL) ? key : NULL);
	for (size_t i = 0; i < sizeof(digest); i++) {
		*hex++ = "0123456789abcdef"[digest[i] >> 4];
		*hex++ = "0123456789abcdef"[digest[i] & 15];
	}
	*hex = '\0';
}

void request_key_free(struct request_key *key)
{
	if (!key)
		return;
	EVP_MD_CTX_free(key->hash);
	bytes_release(&key->delimiter);
	bytes_release(&key->held);
	free(key);
}
