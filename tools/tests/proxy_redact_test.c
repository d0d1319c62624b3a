// SPDX-License-Identifier: GPL-2.0
#include "proxy/parse/redact.h"
#include "proxy_parse.h"

#define HOLDER	"Placeholdr"
#define MARK	REDACT_MARK
#define FORM	"application/x-www-form-urlencoded; charset=utf-8"

static struct secrets *secrets;

static void urls(void **state)
{
	static const char *const cases[][2] = {
		{ "/a?q=1&api_key=abc&Key=d&page_token=e", "/a?q=1&api_key=" MARK "&Key=" MARK
		  "&page_token=e" },
		{ "/a?user%5Bpassword%5D=x&token=&sig", "/a?user%5Bpassword%5D=" MARK "&token=&sig" },
		{ "/?X-Amz-Signature=f#access_token=g", "/?X-Amz-Signature=" MARK "#access_token="
		  MARK },
		{ "/?key=" HOLDER "&key=a" HOLDER "b", "/?key=" HOLDER "&key=" MARK HOLDER MARK },
		{ "https://u:p@ss@a/b@c", "https://" MARK ":" MARK "@a/b@c" },
		{ "https://token@a", "https://" MARK "@a" },
		{ "https://a/?to=b://c@d", "https://a/?to=b://c@d" },
		{ "/password=1", "/password=1" },
		{ "", "" },
	};
	struct redactor *redactor = redactor_new(secrets);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *shown = redact_url(redactor, cases[i][0]);

		assert_string_equal(shown, cases[i][1]);
	}
	redactor_free(redactor);
}

static void header_fields(void **state)
{
	static const char *const cases[][3] = {
		{ "authorization", "Bearer abc", "Bearer " MARK },
		{ "Authorization", "abc def", MARK },
		{ "Authorization", "Bearer " HOLDER, "Bearer " HOLDER },
		{ "Authorization", "Basic " HOLDER, "Basic " HOLDER },
		{ "Proxy-Authorization", "Basic dTpw", "Basic " MARK },
		/* u:HOLDER, and HOLDER:p */
		{ "Authorization", "Basic dTpQbGFjZWhvbGRy", "Basic dTpQbGFjZWhvbGRy" },
		{ "Authorization", "Basic UGxhY2Vob2xkcjpw", "Basic UGxhY2Vob2xkcjpbcmVkYWN0ZWRd" },
		{ "Cookie", "a=1; b=" HOLDER ";c; ZA==", "a=" MARK "; b=" HOLDER ";" MARK "; " MARK },
		{ "X-Api-Key", "abc", MARK },
		{ "x-goog-api-key", "abc" HOLDER, MARK HOLDER },
		{ "PRIVATE-TOKEN", "abc", MARK },
		{ "X-Vault-Token", "abc", MARK },
		{ "Referer", "https://a/?token=1", "https://a/?token=" MARK },
		{ "Idempotency-Key", "abc", "abc" },
		{ "Sec-WebSocket-Key", "abc", "abc" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct redactor *redactor = redactor_new(secrets);
		__autofields struct http_fields fields = {};

		http_add(&fields, cases[i][0], cases[i][1]);
		redact_fields(redactor, &fields);
		assert_string_equal(fields.at[0].value, cases[i][2]);
		redactor_free(redactor);
	}
}

static void assert_body(struct redactor *redactor, const char *type, const char *body,
			const char *expected)
{
	__autofields struct http_fields fields = {};
	size_t len = strlen(body);

	http_add(&fields, "Content-Type", type);
	redact_fields(redactor, &fields);
	for_each_step(step) {
		__autobytes struct bytes out = {};

		for (size_t at = 0; at < len; at += step)
			add_span(&out, redact_body(redactor, body + at, MIN(step, len - at)));
		add_span(&out, redact_body_end(redactor));
		assert_string_equal(out.data, expected);
	}
}

static void bodies(void **state)
{
	static const char *const cases[][3] = {
		{ FORM, "a=1&password=x=y&b=password=&client_secret=z",
		  "a=1&password=" MARK "&b=password=&client_secret=" MARK },
		{ FORM, "api_key=" HOLDER "&password=", NULL },
		{ FORM, " {\"password\":\"x\"}", " {\"password\":\"" MARK "\"}" },
		{ "text/plain", "password=x", NULL },
		{ "application/json", "[{\"a\":{\"apiKey\" :\n\"x\\\"\\\\\",\"b\":\"y\"}}]",
		  "[{\"a\":{\"apiKey\" :\n\"" MARK "\",\"b\":\"y\"}}]" },
		{ "application/json", "{\"password\":\"cut", "{\"password\":\"" MARK },
		{ "application/json", "{\"text\":\"\\\"password\\\":\\\"x\\\"\"}", NULL },
		{ "application/json", "{\"password\":{\"type\":\"string\"},\"key\":\"a\"}", NULL },
		{ "application/json", "{\"a\":[\"password\",\"x\"],\"max_tokens\":\"1\"}", NULL },
	};
	struct redactor *redactor = redactor_new(secrets);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_body(redactor, cases[i][0], cases[i][1], cases[i][2] ?: cases[i][1]);
	redactor_free(redactor);
}

static void a_name_hides_no_bulk_data(void **state)
{
	struct redactor *redactor = redactor_new(secrets);
	__autobytes struct bytes body = {};

	bytes_add_text(&body, "token=x&password=");
	add_times(&body, "x", REDACT_BODY_MAX - 1);
	bytes_add_text(&body, "rest&token=y");
	assert_body(redactor, FORM, body.data, "token=" MARK "&password=" MARK "rest&token=y");
	redactor_free(redactor);
}

static void echoes_are_overwritten(void **state)
{
	static const char body[] = "{\"password\":\"in\\u0020a\\/body\",\"token\":\"short\"}";
	char echo[] = "in a query, in%20a%20query, bearer-1 " HOLDER " cookie-1 in a/body short "
		      "dTpiYXNpYy1wdw== basic-pw YmVhcmVyLTE=";
	struct redactor *redactor = redactor_new(secrets);
	__autofields struct http_fields fields = {};

	free(redact_url(redactor, "/?key=in+a+query"));
	http_add(&fields, "Authorization", "Bearer bearer-1");
	http_add(&fields, "Authorization", "Basic dTpiYXNpYy1wdw==");
	http_add(&fields, "X-Api-Key", HOLDER);
	http_add(&fields, "Cookie", "id=\"cookie-1\"");
	redact_fields(redactor, &fields);
	redact_body(redactor, body, strlen(body));
	scrub_whole(redact_scrubber(redactor), echo, strlen(echo));
	assert_string_equal(echo, "**********, **%2A*%2A*****, ******** " HOLDER " ******** "
			    "********* short **************** ******** KioqKioqKio=");
	redactor_free(redactor);
}

static void cookies_leave_room_for_the_rest(void **state)
{
	struct redactor *redactor = redactor_new(secrets);
	__autofields struct http_fields fields = {};
	char echo[] = "the-real-key xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";

	for (int i = 0; i < 2 * REDACT_VALUES_MAX; i++) {
		__autofree char *cookie = xasprintf("a=cookie-%d", i);

		http_add(&fields, "Cookie", cookie);
	}
	http_add(&fields, "X-Api-Key", "the-real-key");
	http_add(&fields, "X-Api-Key", strchr(echo, 'x'));
	redact_fields(redactor, &fields);
	scrub_whole(redact_scrubber(redactor), echo, strlen(echo));
	assert_string_equal(echo, "************ ****************************************");
	redactor_free(redactor);
}

static int set_up(void **state)
{
	struct pb_error err;

	secrets = secrets_new();
	return secrets_add(secrets, "KEY", HOLDER, "a", "0123456789", 10, &err);
}

static int tear_down(void **state)
{
	secrets_free(secrets);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(urls),
		cmocka_unit_test(header_fields),
		cmocka_unit_test(bodies),
		cmocka_unit_test(a_name_hides_no_bulk_data),
		cmocka_unit_test(echoes_are_overwritten),
		cmocka_unit_test(cookies_leave_room_for_the_rest),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
