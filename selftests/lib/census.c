// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "box.h"
#include "census.h"
#include "knob.h"

#define SETTLE_US	300000

/* The number after @key, at the start of a line. */
static long figure(const char *path, const char *key)
{
	__autofclose FILE *file = fopen(path, "re");
	char line[256];

	REQUIRE(file);
	do {
		REQUIRE(fgets(line, sizeof(line), file));
	} while (strncmp(line, key, strlen(key)));
	return atol(line + strlen(key));
}

static long module_figure(const char *name)
{
	return figure("/sys/module/pbox/refcnt", "");
}

static long cgroup_figure(const char *name)
{
	return figure("/sys/fs/cgroup/cgroup.stat", name);
}

static long mounts(const char *name)
{
	__autofclose FILE *file = fopen("/proc/self/mountinfo", "re");
	long lines = 0;

	REQUIRE(file);
	for (int c; (c = getc(file)) != EOF;)
		lines += c == '\n';
	return lines;
}

/* Objects that are free but kept by a CPU, or by KASAN, count as in use until a shrink. */
static long objects(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/kernel/slab/%s/shrink", name);
	REQUIRE(!knob_write(path, "1"));
	snprintf(path, sizeof(path), "/sys/kernel/slab/%s/objects", name);
	return figure(path, "");
}

/*
 * The module has no cache of its own.  Most of what it keeps for a sandbox is in
 * kmalloc-cg.  The plain kmalloc caches drift too much to count, and are left to kmemleak.
 */
static const struct {
	const char *name;
	long (*count)(const char *name);
	bool shared;
} items[] = {
	{ "module references", module_figure },
	{ "nr_descendants", cgroup_figure },
	{ "nr_dying_descendants", cgroup_figure },
	{ "mounts", mounts },
	{ "net_namespace", objects },
	{ "mnt_cache", objects, true },
	{ "uts_namespace", objects, true },
	{ "pid_namespace", objects, true },
	{ "sock_inode_cache", objects, true },
	{ "UDP", objects, true },
	{ "TCP", objects, true },
	{ "kmalloc-cg-8", objects, true },
	{ "kmalloc-cg-16", objects, true },
	{ "kmalloc-cg-32", objects, true },
	{ "kmalloc-cg-64", objects, true },
	{ "kmalloc-cg-96", objects, true },
	{ "kmalloc-cg-128", objects, true },
	{ "kmalloc-cg-192", objects, true },
	{ "kmalloc-cg-256", objects, true },
	{ "kmalloc-cg-512", objects, true },
	{ "kmalloc-cg-1k", objects, true },
	{ "kmalloc-cg-2k", objects, true },
	{ "kmalloc-cg-4k", objects, true },
	{ "kmalloc-cg-8k", objects, true },
};

_Static_assert(ARRAY_SIZE(items) <= CENSUS_MAX, "struct census is too small");

/* Returns whether the exact counts are as they were in @census. */
static bool count_again(struct census *census)
{
	bool same = true;

	sync();
	REQUIRE(!knob_write("/proc/sys/vm/drop_caches", "3"));
	usleep(SETTLE_US);
	for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
		long count = items[i].count(items[i].name);

		same &= items[i].shared || count == census->counts[i];
		census->counts[i] = count;
	}
	return same;
}

void census_take(struct census *census)
{
	memset(census, 0xff, sizeof(*census));
	while (!count_again(census))
		;
}

unsigned int census_grown(const struct census *before, const struct census *after, long rounds,
			  bool print)
{
	unsigned int grown = 0;

	for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
		long more = after->counts[i] - before->counts[i];

		grown += more >= (items[i].shared ? rounds : 1);
		if (print && more)
			printf("# %s: %ld, then %ld\n", items[i].name, before->counts[i],
			       after->counts[i]);
	}
	return grown;
}
