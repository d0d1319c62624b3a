// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "dns.h"
#include "head.h"

_Static_assert(PBOX_HOST_SIZE >= DNS_NAME_SIZE, "a destination holds any host name");

ssize_t http_lines_feed(struct http_lines *lines, const char *data, size_t len, size_t max,
			struct span *line)
{
	const char *end = memchr(data, '\n', len);
	size_t used = end ? (size_t)(end - data) + 1 : len;

	if (used > max - lines->total)
		return -1;
	lines->total += used;
	bytes_add(&lines->line, data, end ? used - 1 : used);
	*line = (struct span){};
	if (end) {
		*line = bytes_span(&lines->line);
		lines->line.len = 0;
	}
	return used;
}

static bool parse_number(const char *text, size_t len, uint64_t max, uint64_t *number)
{
	*number = 0;
	for (size_t i = 0; i < len; i++) {
		if (!isdigit((unsigned char)text[i]) || *number > (max - (text[i] - '0')) / 10)
			return false;
		*number = *number * 10 + (text[i] - '0');
	}
	return len;
}

bool http_parse_length(const char *text, uint64_t *length)
{
	return parse_number(text, strlen(text), INT64_MAX, length);
}

static bool parse_address(int family, const char *text, size_t len, struct pb_dest *dest)
{
	struct in6_addr addr = { .s6_addr = { [10] = 0xff, 0xff } };
	char copy[INET6_ADDRSTRLEN] = "";

	if (len >= sizeof(copy) || memchr(text, '\0', len))
		return false;
	memcpy(copy, text, len);
	if (inet_pton(family, copy, addr.s6_addr + (family == AF_INET ? 12 : 0)) != 1)
		return false;
	dest->addr = addr;
	dest->prefix = 128;
	return true;
}

bool http_parse_authority(const char *text, size_t len, struct pb_dest *dest)
{
	const char *colon = memrchr(text, ':', len);
	uint64_t port;

	memset(dest, 0, sizeof(*dest));
	if (colon && text[len - 1] != ']') {
		if (!parse_number(colon + 1, text + len - colon - 1, UINT16_MAX, &port) || !port)
			return false;
		dest->port = port;
		len = colon - text;
	}
	if (len >= 2 && text[0] == '[' && text[len - 1] == ']')
		return parse_address(AF_INET6, text + 1, len - 2, dest);
	return parse_address(AF_INET, text, len, dest) || dns_host_name(text, len, dest->host);
}
