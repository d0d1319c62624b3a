// SPDX-License-Identifier: GPL-2.0
#include <linux/ctype.h>
#include <linux/string.h>

#include "seq.h"

size_t pbox_seq_after(const struct seq_file *m, size_t from, const char *text)
{
	const char *found = strnstr(m->buf + from, text, m->count - from);

	return found ? found - m->buf + strlen(text) : m->count;
}

s64 pbox_seq_number(const struct seq_file *m, size_t at)
{
	u64 number = 0;

	while (at < m->count && isdigit(m->buf[at]))
		number = number * 10 + m->buf[at++] - '0';
	return number;
}

void pbox_seq_replace(struct seq_file *m, size_t at, s64 number)
{
	size_t end = at, count = m->count, size;
	char text[24];

	while (end < count && isdigit(m->buf[end]))
		end++;
	if (end == at || seq_has_overflowed(m))
		return;

	size = scnprintf(text, sizeof(text), "%lld", number);
	m->count = min(count + size - (end - at), m->size);
	if (seq_has_overflowed(m))
		return;
	memmove(m->buf + at + size, m->buf + end, count - end);
	memcpy(m->buf + at, text, size);
}
