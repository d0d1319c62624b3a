// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/random.h>

#include "evidence/digest.h"
#include "session/alloc.h"
#include "session/session.h"
#include "tool/jitter.h"

/* So many that no delay is noticeably likelier than another. */
#define DIGITS_USED	12

int jitter_open(struct session *session, struct pb_error *err)
{
	struct jitter *jitter = &session->jitter;
	uint8_t key[JITTER_KEY_SIZE];

	if (jitter->recorded)
		return 0;
	if (!*jitter->key) {
		if (getrandom(key, sizeof(key), 0) != sizeof(key))
			return pb_fail_errno(err, "cannot draw a key for the tools' jitter");
		hex_encode(jitter->key, key, sizeof(key));
	}
	jitter->recorded = true;
	return session_record(session, "jitter", json_pack("{ss,si}", "key_hex", jitter->key,
							   "bound_usec", JITTER_BOUND_USEC), err);
}

bool jitter_set_key(struct jitter *jitter, const char *key)
{
	if (!hex_decode(NULL, JITTER_KEY_SIZE, key))
		return false;
	if (!jitter->recorded)
		memcpy(jitter->key, key, sizeof(jitter->key));
	return true;
}

unsigned int jitter_usec(const struct jitter *jitter, unsigned int command)
{
	__autofree char *text = xasprintf("%s:%u", jitter->key, command);
	char hash[SHA256_HEX_SIZE];
	struct pb_error ignored;

	/* Only a want of memory makes it fail. */
	must(digest_of(text, strlen(text), hash, &ignored) ? NULL : hash);
	hash[DIGITS_USED] = '\0';
	return strtoull(hash, NULL, 16) % JITTER_BOUND_USEC + 1;
}
