// SPDX-License-Identifier: GPL-2.0
#include "proxy/parse/dns.h"
#include "proxy_parse.h"

#define HEADER	"\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define A_IN	"\0\0\1\0\1"

static void queries(void **state)
{
	static const struct {
		struct span packet;
		enum dns_code code;
		const char *name;
	} cases[] = {
		{ SPAN(HEADER "\3WwW\4test" A_IN), DNS_OK, "www.test" },
		{ SPAN(HEADER "\4_sip\4_tcp\1x" A_IN), DNS_OK, "_sip._tcp.x" },
		{ SPAN(HEADER "\1x" A_IN "\0\0\x29\x10\0\0\0\0\0\0\0"), DNS_OK, "x" },
		{ SPAN(HEADER A_IN), DNS_REFUSED, "." },
		{ SPAN(HEADER "\3x.y" A_IN), DNS_REFUSED, "x?y" },
		{ SPAN(HEADER "\4x\0\x1b\xff" A_IN), DNS_REFUSED, "x???" },
		{ SPAN(HEADER "\1x\0011" A_IN), DNS_REFUSED, "x.1" },
		{ SPAN(HEADER "\1x\0\0\1\0\3"), DNS_REFUSED, "x" },
		{ SPAN(HEADER "\xc0\x0c\0\1\0\1"), DNS_FORMERR, "" },
		{ SPAN(HEADER "\1x\0\0\1\0"), DNS_FORMERR, "" },
		{ SPAN(HEADER "\5x"), DNS_FORMERR, "" },
		{ SPAN(HEADER), DNS_FORMERR, "" },
		{ SPAN("\0\1\1\0\0\2\0\0\0\0\0\0\1x" A_IN "\1y" A_IN), DNS_FORMERR, "" },
		{ SPAN("\0\1\x28\0\0\1\0\0\0\0\0\0\1x" A_IN), DNS_NOTIMP, "" },
		{ SPAN("\0\1\x81\0\0\1\0\0\0\0\0\0\1x" A_IN), DNS_IGNORE, "" },
		{ SPAN("\0\1\1"), DNS_IGNORE, "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct dns_query query;

		if (dns_read_query(cases[i].packet.data, cases[i].packet.len, &query) !=
		    cases[i].code)
			fail_msg("case %zu has another code", i);
		assert_string_equal(query.name, cases[i].name);
	}
}

static void answers_keep_the_case_of_the_question(void **state)
{
	static const char packet[] = HEADER "\2xY" A_IN;
	static const char found[] = "\x12\x34\x81\x80\0\1\0\1\0\0\0\0\2xY" A_IN
				    "\xc0\x0c\0\1\0\1\0\1\x51\x80\0\4\xc0\0\2\7";
	static const char empty[] = "\x12\x34\x81\x80\0\1\0\0\0\0\0\0\2xY" A_IN;
	static const char refused[] = "\x12\x34\x81\x85\0\1\0\0\0\0\0\0\2xY" A_IN;
	struct in_addr addr = { htonl(0xc0000207) };
	uint8_t out[DNS_ANSWER_MAX];
	struct dns_query query;

	assert_int_equal(dns_read_query(packet, sizeof(packet) - 1, &query), DNS_OK);
	assert_int_equal(query.qtype, DNS_TYPE_A);
	assert_int_equal(dns_write_answer(&query, DNS_OK, &addr, 86400, out), sizeof(found) - 1);
	assert_memory_equal(out, found, sizeof(found) - 1);
	assert_int_equal(dns_write_answer(&query, DNS_OK, NULL, 1, out), sizeof(empty) - 1);
	assert_memory_equal(out, empty, sizeof(empty) - 1);
	assert_int_equal(dns_write_answer(&query, DNS_REFUSED, &addr, 1, out), sizeof(refused) - 1);
	assert_memory_equal(out, refused, sizeof(refused) - 1);
}

static void the_longest_name(void **state)
{
	for (size_t last = 61; last <= 62; last++) {
		__autobytes struct bytes packet = {};
		struct dns_query query;

		add_span(&packet, (struct span)SPAN(HEADER));
		for (int label = 0; label < 4; label++) {
			bytes_add_char(&packet, label < 3 ? 63 : last);
			add_times(&packet, "x", label < 3 ? 63 : last);
		}
		add_span(&packet, (struct span)SPAN(A_IN));
		assert_int_equal(dns_read_query(packet.data, packet.len, &query),
				 last == 61 ? DNS_OK : DNS_FORMERR);
		assert_int_equal(strlen(query.name), last == 61 ? 253 : 0);
	}
}

static void host_names(void **state)
{
	static const char *const bad[] = {
		"", ".", "a..b", ".a", "a..", "a b", "a/b", "*.a", "2130706433", "0x7f.1", "a.0X1f",
		"127.1", "a.0x", "\xc3\xa9.test",
		"a234567890123456789012345678901234567890123456789012345678901234.test",
	};
	char name[DNS_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (dns_host_name(bad[i], strlen(bad[i]), name))
			fail_msg("'%s' passed", bad[i]);
	assert_true(dns_host_name("1.0xG-B.", 8, name));
	assert_string_equal(name, "1.0xg-b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(queries),
		cmocka_unit_test(answers_keep_the_case_of_the_question),
		cmocka_unit_test(the_longest_name),
		cmocka_unit_test(host_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
