// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "broker/suspicion.h"

/* Ordinary names stay below these. */
#define WORD_MAX	11
#define ENCODED_MAX	23
#define NAME_LEN_MAX	127

/* Each with the names below it. */
static const char *const suspicious[] = {
	/* A cloud's metadata, and a container's way to its host. */
	"metadata", "metadata.google.internal", "metadata.goog", "instance-data",
	"instance-data.ec2.internal", "docker.internal", "containers.internal",
	"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	/* What is my address? */
	"checkip.amazonaws.com", "icanhazip.com", "ifconfig.me", "ipify.org", "ipinfo.io",
	"myip.opendns.com",
	/* They tell someone outside that they were looked up. */
	"burpcollaborator.net", "canarytokens.com", "dnslog.cn", "interact.sh", "oast.fun",
	"oast.live", "oast.me", "oast.online", "oast.pro", "oast.site", "oastify.com",
	NULL
};

/* Their owners make up such names, and no customer sees the queries. */
static const char *const generated[] = {
	"amazonaws.com", "cloudfront.net", "on.aws", "r2.cloudflarestorage.com", "r2.dev", NULL
};

static bool is_below(const char *name, const char *suffix)
{
	size_t len = strlen(name), tail = strlen(suffix);

	return len > tail && name[len - tail - 1] == '.' && !strcmp(name + len - tail, suffix);
}

static bool is_within(const char *name, const char *const *zones)
{
	for (; *zones; zones++) {
		if (!strcmp(name, *zones) || is_below(name, *zones))
			return true;
	}
	return false;
}

/* Hex, base32 and base64 mix digits with letters, or have too few vowels to be words. */
static bool is_code(const char *run, size_t len)
{
	size_t vowels = 0, turns = 0;

	for (size_t i = 0; i < len; i++) {
		vowels += !!strchr("aeiou", run[i]);
		turns += i && !isdigit((unsigned char)run[i]) != !isdigit((unsigned char)run[i - 1]);
	}
	return len > WORD_MAX && (6 * turns >= len || 4 * vowels < len);
}

static bool looks_encoded(const char *name)
{
	size_t encoded = 0;

	for (const char *run = name; *run; run += strspn(run, "._-")) {
		size_t len = strcspn(run, "._-");

		if (is_code(run, len))
			encoded += len;
		run += len;
	}
	return encoded > ENCODED_MAX || strlen(name) > NAME_LEN_MAX;
}

const char *suspicion_of(const char *name, char *const *listed)
{
	for (; listed && *listed; listed++) {
		if (**listed == '*' ? is_below(name, *listed + 2) : !strcmp(name, *listed))
			return "listed";
	}
	if (is_within(name, suspicious))
		return "listed";
	return looks_encoded(name) && !is_within(name, generated) ? "encoded" : NULL;
}
