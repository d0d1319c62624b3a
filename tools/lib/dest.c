// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "dest.h"
#include "units.h"

#define ADDR_BITS	128
#define MAPPED_BITS	96

/* Ends @text at its first @separator, and returns what followed that, or NULL. */
static char *cut(char *text, char separator)
{
	char *at = strchr(text, separator);

	if (!at)
		return NULL;
	*at = '\0';
	return at + 1;
}

static bool is_host_name(const char *text)
{
	bool letter = false;

	if (!strncmp(text, "*.", 2))
		text += 2;
	for (; *text && *text != ':'; text++) {
		if (!isalnum((unsigned char)*text) && !strchr("-._", *text))
			return false;
		letter |= isalpha((unsigned char)*text) != 0;
	}
	return letter && (!*text || isdigit((unsigned char)text[1]));
}

static int refuse(const char *text, struct pb_error *err)
{
	const char *colon = strchr(text, ':');

	if (text[0] != '[' && colon != strrchr(text, ':') && !strstr(text, "//"))
		return pb_fail_usage(err, "'%s' is not a destination: %s", text,
				     "IPv6 goes in brackets, as in [2001:db8::1]:443");
	if (colon == strrchr(text, ':') && is_host_name(text))
		return pb_fail_usage(err, "'%s' is a host name, which needs the recording proxy; %s",
				     text, "this version lacks it, so give an address");
	return pb_fail_usage(err, "'%s' is not a destination: write ADDR[/BITS][:PORT], %s", text,
			     "as in 192.0.2.0/24:443 or [2001:db8::]/32");
}

/* The prefix of an IPv6 address may stand inside its brackets or after them. */
static bool read_ipv6(char *text, struct in6_addr *addr, char **bits, char **port)
{
	char *rest = cut(text, ']');

	if (!rest)
		return false;
	*port = cut(rest, ':');
	*bits = cut(text, '/');
	if (!*bits)
		*bits = cut(rest, '/');
	return !*rest && inet_pton(AF_INET6, text, addr) == 1;
}

static bool read_ipv4(char *text, struct in6_addr *addr, char **bits, char **port)
{
	*port = cut(text, ':');
	*bits = cut(text, '/');
	addr->s6_addr16[5] = 0xffff;
	return inet_pton(AF_INET, text, &addr->s6_addr32[3]) == 1;
}

int pb_parse_dest(const char *text, struct pb_dest *dest, struct pb_error *err)
{
	struct pb_dest parsed = { .prefix = ADDR_BITS };
	bool ipv6 = text[0] == '[';
	unsigned int width = ipv6 ? ADDR_BITS : ADDR_BITS - MAPPED_BITS;
	char copy[PB_DEST_SIZE], *bits, *port;
	uint64_t value;

	if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return refuse(text, err);
	if (ipv6 ? !read_ipv6(copy + 1, &parsed.addr, &bits, &port) :
		   !read_ipv4(copy, &parsed.addr, &bits, &port))
		return refuse(text, err);
	if (bits) {
		if (pb_parse_u64(bits, &value, err) || value > width)
			return pb_fail_usage(err, "the prefix of '%s' must be from 0 to %u bits",
					     text, width);
		parsed.prefix = ADDR_BITS - width + value;
	}
	if (port) {
		if (pb_parse_u64(port, &value, err) || !value || value > UINT16_MAX)
			return pb_fail_usage(err, "the port of '%s' must be from 1 to 65535", text);
		parsed.port = value;
	}
	for (unsigned int bit = parsed.prefix; bit < ADDR_BITS; bit++)
		parsed.addr.s6_addr[bit / 8] &= ~(0x80U >> bit % 8);
	*dest = parsed;
	return 0;
}

static bool is_ipv4(const struct pb_dest *dest)
{
	return IN6_IS_ADDR_V4MAPPED(&dest->addr) && dest->prefix >= MAPPED_BITS;
}

const char *pb_format_addr(const struct pb_dest *dest, char buf[PB_DEST_SIZE])
{
	if (is_ipv4(dest))
		inet_ntop(AF_INET, &dest->addr.s6_addr32[3], buf, PB_DEST_SIZE);
	else
		inet_ntop(AF_INET6, &dest->addr, buf, PB_DEST_SIZE);
	return buf;
}

const char *pb_format_dest(const struct pb_dest *dest, char buf[PB_DEST_SIZE])
{
	bool ipv4 = is_ipv4(dest);
	char addr[PB_DEST_SIZE];
	int len;

	len = snprintf(buf, PB_DEST_SIZE, ipv4 ? "%.45s" : "[%.45s]", pb_format_addr(dest, addr));
	if (dest->prefix < ADDR_BITS)
		len += snprintf(buf + len, PB_DEST_SIZE - len, "/%d",
				dest->prefix - (ipv4 ? MAPPED_BITS : 0));
	if (dest->port)
		snprintf(buf + len, PB_DEST_SIZE - len, ":%u", dest->port);
	return buf;
}
