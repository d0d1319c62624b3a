// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "session/alloc.h"
#include "session/cpus.h"
#include "session/fs.h"

#define LIST_SIZE_MAX	(CONFIG_CPUS_MAX * sizeof("8191"))

int cpus_next(const struct cpus *set, int cpu)
{
	while (++cpu < CONFIG_CPUS_MAX) {
		if (cpus_has(set, cpu))
			return cpu;
	}
	return -1;
}

void cpus_add(struct cpus *set, const struct cpus *more)
{
	CPU_OR_S(sizeof(set->bits), set->bits, set->bits, more->bits);
}

void cpus_keep(struct cpus *set, const struct cpus *those)
{
	CPU_AND_S(sizeof(set->bits), set->bits, set->bits, those->bits);
}

void cpus_remove(struct cpus *set, const struct cpus *those)
{
	struct cpus both = *set;

	cpus_keep(&both, those);
	CPU_XOR_S(sizeof(set->bits), set->bits, set->bits, both.bits);
}

bool cpus_within(const struct cpus *set, const struct cpus *whole)
{
	struct cpus rest = *set;

	cpus_remove(&rest, whole);
	return !cpus_count(&rest);
}

bool cpus_overlap(const struct cpus *one, const struct cpus *other)
{
	struct cpus both = *one;

	cpus_keep(&both, other);
	return cpus_count(&both);
}

static bool take_number(const char **text, unsigned long *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu < CONFIG_CPUS_MAX;
}

static bool take_range(const char **text, struct cpus *set)
{
	unsigned long first, last;

	if (!take_number(text, &first))
		return false;
	last = first;
	if (**text == '-') {
		++*text;
		if (!take_number(text, &last) || last < first)
			return false;
	}
	for (; first <= last; first++)
		CPU_SET_S(first, sizeof(set->bits), set->bits);
	return true;
}

static bool is_end(const char *text)
{
	return !*text || !strcmp(text, "\n");
}

bool cpus_parse(struct cpus *set, const char *list)
{
	*set = (struct cpus){};
	if (is_end(list))
		return true;
	while (take_range(&list, set)) {
		if (*list != ',')
			return is_end(list);
		list++;
	}
	return false;
}

int cpus_read(struct cpus *set, int dir, const char *path)
{
	__autofree char *list = read_file(dir, path, LIST_SIZE_MAX);

	if (list && cpus_parse(set, list))
		return 0;
	if (list)
		errno = EBADMSG;
	*set = (struct cpus){};
	return -1;
}

char *cpus_format(const struct cpus *set)
{
	char *list = NULL;
	size_t len;
	FILE *out = must(open_memstream(&list, &len));

	for_each_cpu(cpu, set) {
		int first = cpu;

		while (cpus_has(set, cpu + 1))
			cpu++;
		fprintf(out, "%s%d", ftell(out) ? "," : "", first);
		if (cpu != first)
			fprintf(out, "-%d", cpu);
	}
	fclose(out);
	return must(list);
}
