// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <cmocka.h>

#include <arpa/inet.h>

#include "dest.h"

#define ROUNDS	20000

static void good_destinations(void **state)
{
	static const struct {
		const char *text, *addr;
		int prefix, port;
		const char *shown;
	} cases[] = {
		{ "192.0.2.1", "::ffff:192.0.2.1", 128, 0, "192.0.2.1" },
		{ "192.0.2.1/32:80", "::ffff:192.0.2.1", 128, 80, "192.0.2.1:80" },
		{ "192.0.2.200/25:65535", "::ffff:192.0.2.128", 121, 65535, "192.0.2.128/25:65535" },
		{ "0.0.0.0/0", "::ffff:0.0.0.0", 96, 0, "0.0.0.0/0" },
		{ "[2001:DB8::1]:443", "2001:db8::1", 128, 443, "[2001:db8::1]:443" },
		{ "[2001:db8::]/32:53", "2001:db8::", 32, 53, "[2001:db8::]/32:53" },
		{ "[2001:db8::9/32]:53", "2001:db8::", 32, 53, "[2001:db8::]/32:53" },
		{ "[::]/0", "::", 0, 0, "[::]/0" },
		{ "[::ffff:192.0.2.1]/120", "::ffff:192.0.2.0", 120, 0, "192.0.2.0/24" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char buf[PB_DEST_SIZE];
		struct in6_addr addr;
		struct pb_error err;
		struct pb_dest dest;

		if (pb_parse_dest(cases[i].text, &dest, &err))
			fail_msg("%s", err.text);
		assert_int_equal(inet_pton(AF_INET6, cases[i].addr, &addr), 1);
		assert_memory_equal(&dest.addr, &addr, sizeof(addr));
		assert_int_equal(dest.prefix, cases[i].prefix);
		assert_int_equal(dest.port, cases[i].port);
		assert_int_equal(dest.proto, 0);
		assert_string_equal(pb_format_dest(&dest, buf), cases[i].shown);
	}
}

static void good_names(void **state)
{
	static const struct {
		const char *text, *host;
		int port;
		const char *shown;
	} cases[] = {
		{ "localhost", "localhost", 0, "localhost" },
		{ "API.Example.COM.:443", "api.example.com", 443, "api.example.com:443" },
		{ "*.Example.com.", "*.example.com", 0, "*.example.com" },
		{ "*.test:65535", "*.test", 65535, "*.test:65535" },
		{ "_srv.a-b.xn--p1ai", "_srv.a-b.xn--p1ai", 0, "_srv.a-b.xn--p1ai" },
		{ "163.com", "163.com", 0, "163.com" },
		{ "192.0.2.1.example", "192.0.2.1.example", 0, "192.0.2.1.example" },
		{ "3com", "3com", 0, "3com" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char buf[PB_DEST_SIZE];
		struct pb_error err;
		struct pb_dest dest;

		if (pb_parse_dest(cases[i].text, &dest, &err))
			fail_msg("%s", err.text);
		assert_string_equal(dest.host, cases[i].host);
		assert_int_equal(dest.port, cases[i].port);
		assert_false(pb_dest_has_addr(&dest));
		assert_true(IN6_IS_ADDR_UNSPECIFIED(&dest.addr));
		assert_string_equal(pb_format_dest(&dest, buf), cases[i].shown);
	}
}

static void names_have_the_limits_of_dns(void **state)
{
	char label[65] = {}, text[2 * PB_DEST_SIZE], buf[PB_DEST_SIZE];
	struct pb_error err;
	struct pb_dest dest;

	memset(label, 'a', sizeof(label) - 1);
	assert_int_equal(pb_parse_dest(label, &dest, &err), -EINVAL);
	label[63] = '\0';
	snprintf(text, sizeof(text), "*.%s.%s.%s.%.61s:65535", label, label, label, label);
	assert_int_equal(pb_parse_dest(text, &dest, &err), 0);
	assert_string_equal(pb_format_dest(&dest, buf), text);
	snprintf(text, sizeof(text), "%s.%s.%s.%.62s", label, label, label, label);
	assert_int_equal(pb_parse_dest(text, &dest, &err), -EINVAL);
}

static void bad_destinations(void **state)
{
	static const struct {
		const char *reason;
		const char *texts[16];
	} cases[] = {
		{ "ADDR[/BITS][:PORT]",
		  { "", "*", ":80", "192.0.2", "192.0.2.256", "192.0.2.01", " 192.0.2.1", "[]",
		    "[192.0.2.1]", "[2001:db8::1", "[2001:db8::1]80", "[2001:db8::/32]/32",
		    "[fe80::1%lo]", "http://example.com/" } },
		{ "in brackets", { "::1", "2001:db8::1", "2001:db8::1:443", "2001:db8::/32", "fe80::1" } },
		{ "HOST[:PORT]",
		  { ".", "*.", "*..", "*.*.com", "a.*.com", "*example.com", ".example.com", "a..com",
		    "example.com..", "example.com/24", "example.com/path", "a b", "é.com",
		    "user@example.com", "a\n" } },
		{ "ADDR[/BITS][:PORT]",
		  { "10", "10.1", "192.0.2.1.", "192.0.2.1.5", "0x7f000001", "127.0.0.0X1",
		    "192.0.2.l", "192.0.2.1x", "192.O.2.1", "192.0.2.1-9", "*.0.2.1" } },
		{ "prefix",
		  { "192.0.2.0/", "192.0.2.0/33", "192.0.2.0/-1", "192.0.2.0/256", "[::]/129" } },
		{ "port",
		  { "192.0.2.1:", "192.0.2.1:0", "192.0.2.1:65536", "192.0.2.1:http",
		    "192.0.2.1:80/24", "[::1]:1:2", "example.com:", "example.com:https", "*.com:0" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (const char *const *text = cases[i].texts; *text; text++) {
			struct pb_error err = {};
			struct pb_dest dest;

			if (pb_parse_dest(*text, &dest, &err) != -EINVAL || !err.usage ||
			    !strstr(err.text, cases[i].reason))
				fail_msg("'%s' gave \"%s\"", *text, err.text);
		}
	}
}

static void forms_are_read_back(void **state)
{
	unsigned short seed[3] = { 4 };

	for (int i = 0; i < ROUNDS; i++) {
		struct pb_dest dest = { .port = i % 3 ? nrand48(seed) : 0 }, back;
		int first = i % 2 ? 96 : 0;
		char buf[PB_DEST_SIZE];
		struct pb_error err;

		dest.prefix = first + nrand48(seed) % (129 - first);
		dest.addr.s6_addr16[5] = first ? 0xffff : 0;
		for (int bit = first; bit < dest.prefix; bit++)
			dest.addr.s6_addr[bit / 8] |= (nrand48(seed) & 0x80) >> bit % 8;
		if (pb_parse_dest(pb_format_dest(&dest, buf), &back, &err))
			fail_msg("%s", err.text);
		assert_memory_equal(&back, &dest, sizeof(dest));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(good_destinations),
		cmocka_unit_test(good_names),
		cmocka_unit_test(names_have_the_limits_of_dns),
		cmocka_unit_test(bad_destinations),
		cmocka_unit_test(forms_are_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
