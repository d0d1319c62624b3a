// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <string.h>

#include "dest.h"
#include "units.h"

#define ADDR_BITS	128
#define MAPPED_BITS	96
#define LABEL_MAX	63
#define HOST_MAX	253
#define DIGITS		"0123456789"

/* Ends @text at its first @separator, and returns what followed that, or NULL. */
static char *cut(char *text, char separator)
{
	char *at = strchr(text, separator);

	if (!at)
		return NULL;
	*at = '\0';
	return at + 1;
}

static int refuse(const char *text, struct pb_error *err)
{
	const char *colon = strchr(text, ':');

	if (text[0] != '[' && colon != strrchr(text, ':') && !strstr(text, "//"))
		return pb_fail_usage(err, "'%s' is not a destination: %s", text,
				     "IPv6 goes in brackets, as in [2001:db8::1]:443");
	return pb_fail_usage(err, "'%s' is not a destination: write %s, as in %s", text,
			     "ADDR[/BITS][:PORT], HOST[:PORT] or *.SUFFIX[:PORT]",
			     "192.0.2.0/24:443, [2001:db8::]/32 or *.example.com");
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

/* Resolvers take 10.1 and 0xa000001 for addresses, and 192.0.2.l is a slip of the hand. */
static bool is_like_an_address(const char *name)
{
	const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;

	if (!last[strspn(last, DIGITS)])
		return true;
	if (!strncmp(last, "0x", 2) && !last[2 + strspn(last + 2, DIGITS "abcdef")])
		return true;
	return dot && name + strspn(name, DIGITS ".") >= last && (strchr(DIGITS, *last) || !last[1]);
}

static bool read_host(char *text, char host[PBOX_HOST_SIZE])
{
	const char *name = strncmp(text, "*.", 2) ? text : text + 2;
	size_t len = strlen(text);

	if (len && text[len - 1] == '.')
		text[--len] = '\0';
	if (strlen(name) > HOST_MAX)
		return false;
	for (size_t i = 0; i < len; i++)
		if (text[i] >= 'A' && text[i] <= 'Z')
			text[i] += 'a' - 'A';
	for (const char *label = name;; label++) {
		size_t size = strspn(label, "abcdefghijklmnopqrstuvwxyz_-" DIGITS);

		label += size;
		if (!size || size > LABEL_MAX || (*label && *label != '.'))
			return false;
		if (!*label)
			break;
	}
	memcpy(host, text, len + 1);
	return !is_like_an_address(name);
}

static bool read_ipv4_or_host(char *text, struct pb_dest *dest, char **bits, char **port)
{
	*port = cut(text, ':');
	*bits = cut(text, '/');
	if (inet_pton(AF_INET, text, &dest->addr.s6_addr32[3]) == 1) {
		dest->addr.s6_addr16[5] = 0xffff;
		return true;
	}
	dest->prefix = 0;
	/* More than digits after a colon: a URL, or IPv6 without its brackets. */
	return !*bits && !(*port && strpbrk(*port, ":/")) && read_host(text, dest->host);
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
		   !read_ipv4_or_host(copy, &parsed, &bits, &port))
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

bool pb_dest_equal(const struct pb_dest *a, const struct pb_dest *b)
{
	return IN6_ARE_ADDR_EQUAL(&a->addr, &b->addr) && a->prefix == b->prefix &&
	       a->proto == b->proto && a->port == b->port && !strcmp(a->host, b->host);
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

	if (*dest->host)
		len = snprintf(buf, PB_DEST_SIZE, "%s", dest->host);
	else
		len = snprintf(buf, PB_DEST_SIZE, ipv4 ? "%.45s" : "[%.45s]",
			       pb_format_addr(dest, addr));
	if (!*dest->host && dest->prefix < ADDR_BITS)
		len += snprintf(buf + len, PB_DEST_SIZE - len, "/%d",
				dest->prefix - (ipv4 ? MAPPED_BITS : 0));
	if (dest->port)
		snprintf(buf + len, PB_DEST_SIZE - len, ":%u", dest->port);
	return buf;
}
