// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "bytes.h"
#include "credential.h"
#include "util.h"

#define ANYWHERE	(IN_HEADER | IN_QUERY | IN_BODY)
#define WHOLE(text, places)	{ text, sizeof(text) - 1, false, places }
#define ENDING(text, places)	{ text, sizeof(text) - 1, true, places }

/* Outside headers, "token" and "key" mostly end the names of other things, such as page_token. */
static const struct {
	const char *text;
	size_t len;
	bool ending;
	unsigned int places;
} names[] = {
	ENDING("password", ANYWHERE),
	ENDING("passwd", ANYWHERE),
	ENDING("passphrase", ANYWHERE),
	ENDING("secret", ANYWHERE),
	ENDING("authorization", ANYWHERE),
	ENDING("cookie", ANYWHERE),
	ENDING("apikey", ANYWHERE),
	ENDING("accesskey", ANYWHERE),
	ENDING("applicationkey", ANYWHERE),
	ENDING("authkey", ANYWHERE),
	ENDING("privatekey", ANYWHERE),
	ENDING("secretkey", ANYWHERE),
	ENDING("subscriptionkey", ANYWHERE),
	ENDING("accesstoken", ANYWHERE),
	ENDING("apitoken", ANYWHERE),
	ENDING("authtoken", ANYWHERE),
	ENDING("idtoken", ANYWHERE),
	ENDING("privatetoken", ANYWHERE),
	ENDING("refreshtoken", ANYWHERE),
	ENDING("securitytoken", ANYWHERE),
	ENDING("sessiontoken", ANYWHERE),
	ENDING("subjecttoken", ANYWHERE),
	WHOLE("token", ANYWHERE),
	WHOLE("jwt", ANYWHERE),
	WHOLE("pwd", IN_HEADER | IN_QUERY),
	WHOLE("assertion", ANYWHERE),
	WHOLE("clientassertion", ANYWHERE),
	WHOLE("codeverifier", ANYWHERE),
	ENDING("token", IN_HEADER),
	ENDING("auth", IN_HEADER),
	ENDING("functionskey", IN_HEADER),
	ENDING("signature", IN_HEADER | IN_QUERY),
	WHOLE("auth", IN_QUERY),
	WHOLE("key", IN_QUERY),
	WHOLE("sig", IN_QUERY),
};

bool is_credential_name(const char *name, size_t len, enum credential_place place)
{
	char plain[CREDENTIAL_NAME_MAX];
	size_t count = 0;

	if (len > CREDENTIAL_NAME_MAX)
		return false;
	for (size_t i = 0; i < len; i++) {
		int c = percent_value(name + i, len - i);

		if (c < 0)
			c = (unsigned char)name[i];
		else
			i += 2;
		if (isalnum(c))
			plain[count++] = tolower(c);
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].places & place &&
		    (names[i].ending ? count >= names[i].len : count == names[i].len) &&
		    !memcmp(plain + count - names[i].len, names[i].text, names[i].len))
			return true;
	return false;
}

/* A first word that is not known could be the credential itself. */
size_t credential_scheme(const char *value)
{
	static const char *const schemes[] = {
		"Basic", "Bearer", "Digest", "Negotiate", "NTLM", "OAuth", "DPoP", "Token",
		"ApiKey", "Api-Key", "Key", "Bot", "AWS4-HMAC-SHA256",
	};

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
		size_t len = strlen(schemes[i]);

		if (!strncasecmp(value, schemes[i], len) && value[len] == ' ')
			return len + strspn(value + len, " ");
	}
	return 0;
}
