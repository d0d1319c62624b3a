// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "evidence/digest.h"
#include "image/image.h"
#include "image/name.h"

static const char *after_prefix(const char *text, const char *prefix)
{
	return text && !strncmp(text, prefix, strlen(prefix)) ? text + strlen(prefix) : NULL;
}

const char *image_digest_hex(const char *digest)
{
	const char *hex = after_prefix(digest, IMAGE_DIGEST_PREFIX);

	return is_sha256_hex(hex) ? hex : NULL;
}

const char *image_digest_start(const char *reference)
{
	const char *hex = after_prefix(reference, IMAGE_DIGEST_PREFIX) ?: reference;
	size_t len = strspn(hex, "0123456789abcdef");

	return len >= IMAGE_SHORT_DIGITS && !hex[len] ? hex : NULL;
}

int image_name_check(const char *name, struct pb_error *err)
{
	bool valid = isalnum((unsigned char)*name) && strlen(name) <= IMAGE_NAME_MAX;

	for (const char *c = name; valid && *c; c++)
		valid = isalnum((unsigned char)*c) || strchr("._-+:/@", *c);
	if (!valid)
		return pb_fail_usage(err, "bad image name '%s': %s, then up to %d of those or %s",
				     name, "use a letter or digit", IMAGE_NAME_MAX - 1, "._-+:/@");
	if (after_prefix(name, IMAGE_DIGEST_PREFIX) || image_digest_start(name))
		return pb_fail_usage(err, "bad image name '%s': it would be taken for a digest",
				     name);
	return 0;
}

static size_t length_without_latest(const char *name)
{
	const char *tag = strrchr(name, ':');

	return tag && !strcmp(tag, ":latest") ? (size_t)(tag - name) : strlen(name);
}

unsigned int image_name_distance(const char *name, const char *reference)
{
	static const char *const prefixes[] = {
		"", "localhost/", "docker.io/", "docker.io/library/",
	};
	size_t len = length_without_latest(reference);

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *rest = after_prefix(name, prefixes[i]);

		if (rest && length_without_latest(rest) == len && !strncmp(rest, reference, len))
			return i + 1;
	}
	return 0;
}
