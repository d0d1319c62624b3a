// SPDX-License-Identifier: GPL-2.0
#include "fuzz.h"
#include "proxy/parse/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dns_query query, again;
	enum dns_code code = dns_read_query(data, size, &query);
	struct in_addr addr = { 1 };
	uint8_t out[DNS_ANSWER_MAX];
	size_t len = dns_write_answer(&query, code, &addr, 60, out);

	assert(!query.name[strspn(query.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.?")]);
	assert(code != DNS_OK || (*query.name && !strchr(query.name, '?')));
	if (code == DNS_IGNORE) {
		assert(!len);
		return 0;
	}
	assert(len >= 12 && len <= size + 16 && !memcmp(out, data, 2));

	/* An answer is never answered, and but for one bit it asks the same. */
	assert(dns_read_query(out, len, &again) == DNS_IGNORE);
	out[2] &= 0x7f;
	assert(dns_read_query(out, len, &again) == code);
	assert(!strcmp(again.name, query.name) && again.qtype == query.qtype);
	return 0;
}
