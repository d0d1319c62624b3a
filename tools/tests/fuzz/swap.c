// SPDX-License-Identifier: GPL-2.0
/* The input is a target and a field's value, on their way to the host of one secret of two. */
#include "fuzz.h"
#include "proxy/parse/secret.h"

#define MINE	"m n/#?%\"1"
#define IN_URL	"m%20n%2F%23%3F%25%221"
#define OTHERS	"0therValue"

static struct secrets *make_secrets(void)
{
	struct secrets *secrets = secrets_new();
	struct pb_error err;

	assert(!secrets_add(secrets, "MINE", "MineMine1", "a", MINE, strlen(MINE), &err));
	assert(!secrets_add(secrets, "OTHER", "OtherOther", "b", OTHERS, strlen(OTHERS), &err));
	return secrets;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct pb_dest to = { .host = "a", .port = 443 };
	static struct secrets *secrets;
	__autofree char *text = must(strndup((const char *)data, size));
	__autofree char *target = xstrdup(text);
	__autofields struct http_fields fields = {};
	__autojson json_t *names = NULL;
	struct scrubber *scrubber;

	secrets = secrets ?: make_secrets();
	http_add(&fields, "Authorization", text);
	json_decref(secrets_swap(secrets, &to, false, &target, &fields));
	assert(!strcmp(target, text) && !strcmp(fields.at[0].value, text));

	names = secrets_swap(secrets, &to, true, &target, &fields);
	assert(json_array_size(names) == (strcmp(fields.at[0].value, text) != 0));
	assert(!strstr(fields.at[0].value, "MineMine1") && !strstr(target, "MineMine1"));
	assert(!strstr(fields.at[0].value, OTHERS) == !strstr(text, OTHERS));
	assert(!strpbrk(target, " #?") == !strpbrk(text, " #?"));

	/* A server that echoes the request gives nothing away. */
	scrubber = secrets_scrubber(secrets, &to);
	http_add(&fields, "Location", target);
	scrub_fields(scrubber, &fields);
	assert(!strstr(fields.at[0].value, MINE) && !strstr(fields.at[1].value, IN_URL));
	scrubber_free(scrubber);
	return 0;
}
