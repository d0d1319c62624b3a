// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "dns.h"

#define HEADER_LEN	12
#define LABEL_MAX	63
#define WIRE_NAME_MAX	255
#define CLASS_IN	1

#define FLAG_ANSWER		0x8000
#define FLAG_OPCODE		0x7800
#define FLAG_RECURSE		0x0100
#define FLAG_CAN_RECURSE	0x0080
/* A compressed name: that of the question. */
#define NAME_OF_QUESTION	(0xc000 | HEADER_LEN)

static uint16_t get16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static uint8_t *put16(uint8_t *at, uint16_t value)
{
	value = htons(value);
	return mempcpy(at, &value, sizeof(value));
}

static bool is_label_char(unsigned char c)
{
	return isalnum(c) || c == '-' || c == '_';
}

static bool is_number(const char *label)
{
	if (!strncmp(label, "0x", 2))
		return !label[2 + strspn(label + 2, "0123456789abcdef")];
	return !label[strspn(label, "0123456789")];
}

bool dns_host_name(const char *text, size_t len, char name[DNS_NAME_SIZE])
{
	size_t label = 0;

	if (len && text[len - 1] == '.')
		len--;
	if (len >= DNS_NAME_SIZE)
		return false;
	for (size_t i = 0; i < len; i++) {
		if (text[i] == '.' && i > label)
			label = i + 1;
		else if (!is_label_char(text[i]) || i - label >= LABEL_MAX)
			return false;
		name[i] = tolower((unsigned char)text[i]);
	}
	name[len] = '\0';
	return label < len && !is_number(name + label);
}

/* The length of the name at @wire, or 0.  A query's first name has nothing to point back to. */
static size_t measure_name(const uint8_t *wire, size_t len)
{
	for (size_t at = 0; at < len && at < WIRE_NAME_MAX; at += wire[at] + 1) {
		if (!wire[at])
			return at + 1;
		if (wire[at] > LABEL_MAX)
			break;
	}
	return 0;
}

static void spell_name(const uint8_t *wire, char name[DNS_NAME_SIZE])
{
	size_t len = 0;

	for (; *wire; wire += *wire + 1) {
		if (len)
			name[len++] = '.';
		for (size_t i = 1; i <= *wire; i++)
			name[len++] = is_label_char(wire[i]) ? tolower(wire[i]) : '?';
	}
	if (!len)
		name[len++] = '.';
	name[len] = '\0';
}

enum dns_code dns_read_query(const void *packet, size_t len, struct dns_query *query)
{
	const uint8_t *header = packet, *question;
	char host[DNS_NAME_SIZE];
	size_t name_len;

	memset(query, 0, sizeof(*query));
	if (len < HEADER_LEN || get16(header + 2) & FLAG_ANSWER)
		return DNS_IGNORE;
	query->id = get16(header);
	query->flags = get16(header + 2);
	if (query->flags & FLAG_OPCODE)
		return DNS_NOTIMP;

	/* What follows the question, such as EDNS options, is not read and goes nowhere. */
	question = header + HEADER_LEN;
	name_len = measure_name(question, len - HEADER_LEN);
	if (get16(header + 4) != 1 || !name_len || len - HEADER_LEN < name_len + 4)
		return DNS_FORMERR;
	query->question_len = name_len + 4;
	memcpy(query->question, question, query->question_len);
	query->qtype = get16(question + name_len);
	spell_name(question, query->name);
	if (get16(question + name_len + 2) != CLASS_IN ||
	    !dns_host_name(query->name, strlen(query->name), host))
		return DNS_REFUSED;
	return DNS_OK;
}

size_t dns_write_answer(const struct dns_query *query, enum dns_code code,
			const struct in_addr *addr, uint32_t ttl, uint8_t out[DNS_ANSWER_MAX])
{
	bool has_record = code == DNS_OK && addr && query->question_len;
	uint16_t echoed = query->flags & (FLAG_OPCODE | FLAG_RECURSE);
	uint8_t *at = out;

	if (code == DNS_IGNORE)
		return 0;
	at = put16(at, query->id);
	at = put16(at, FLAG_ANSWER | FLAG_CAN_RECURSE | echoed | code);
	at = put16(at, query->question_len != 0);
	at = put16(at, has_record);
	at = put16(put16(at, 0), 0);
	at = mempcpy(at, query->question, query->question_len);
	if (has_record) {
		at = put16(at, NAME_OF_QUESTION);
		at = put16(put16(at, DNS_TYPE_A), CLASS_IN);
		at = put16(put16(at, ttl >> 16), ttl);
		at = put16(at, sizeof(*addr));
		at = mempcpy(at, addr, sizeof(*addr));
	}
	return at - out;
}
