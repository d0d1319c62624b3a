/* SPDX-License-Identifier: GPL-2.0 */
/* A meter: one counter of energy, whatever its source, and what it has counted so far. */
#ifndef PBOX_METER_H
#define PBOX_METER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

#define METERS_MAX	128

enum meter_kind {
	METER_PACKAGE,
	METER_CORE,		/* within a package, as is the next */
	METER_UNCORE,
	METER_DRAM,
	METER_PLATFORM,		/* the packages, and more */
	METER_GPU,
	METER_KINDS
};

struct meter;

/**
 * struct meter_source - a way to read counters
 * @name: for the evidence
 * @read: gives the counter as it stands
 * @users: fills @pids with up to @count processes that use a card, and sets @count; or NULL
 */
struct meter_source {
	const char *name;
	int (*read)(struct meter *meter, uint64_t *raw, struct pb_error *err);
	int (*users)(struct meter *meter, pid_t *pids, unsigned int *count, struct pb_error *err);
};

/**
 * struct meter_mark - a meter's state at a moment; two enclose a stretch of time
 * @uj: the energy counted until then
 * @share_uj: the same, with each step divided among the tasks that were open
 * @gaps: how often some energy went uncounted until then
 * @read: it was read at that moment
 */
struct meter_mark {
	uint64_t uj;
	double share_uj;
	unsigned int gaps;
	bool read;
};

/**
 * struct meter - a counter
 * @source: how it is read
 * @kind: what it covers
 * @name: unique in its list
 * @path: its file, if it has one
 * @handle: or what its library knows it by
 * @index: likewise
 * @unit_uj: one step of the counter
 * @range: the counter wraps after so many steps; if this is 0 or it is past that, after 2^64
 * @repeats: a package's counter covers it too, if there is one from another source
 * @card: for a card, what card.h describes; else NULL
 * @now: its state at the last reading
 * @raw: the last good reading
 * @time: when that was, in ns; 0 before the first
 * @carry_uj: the fraction that is not in @now yet
 * @trouble: the cause of the last gap or failure, or NULL
 */
struct meter {
	const struct meter_source *source;
	enum meter_kind kind;
	char *name;
	char *path;
	void *handle;
	unsigned int index;
	double unit_uj;
	uint64_t range;
	bool repeats;
	json_t *card;
	struct meter_mark now;
	uint64_t raw;
	uint64_t time;
	double carry_uj;
	char *trouble;
};

struct meters {
	struct meter *all;
	unsigned int count;
	/* Why there is none for a processor, if there is none. */
	char *no_cpu;
};

/* Takes over what @meter owns.  Beyond METERS_MAX that is freed, and the result is false. */
bool meters_add(struct meters *meters, struct meter *meter);
void meters_free(struct meters *meters);
void meter_free(struct meter *meter);
const char *meter_kind_name(enum meter_kind kind);

/*
 * Reads it at @time, with so many @tasks open.  Returns true if @meter->now.uj then covers all
 * the time since its last good reading.
 */
bool meter_read(struct meter *meter, uint64_t time, unsigned int tasks);
/* Why the energy between two marks is not known; or NULL. */
const char *meter_lacks(const struct meter *meter, const struct meter_mark *from,
			const struct meter_mark *to);

/* The processors' meters that can be read, below @sys, which is "/sys". */
void meters_find_cpu(struct meters *meters, const char *sys);

/* Its sources.  Each returns 0, or the errno for which it added none. */
int rapl_find(struct meters *meters, const char *sys);
int amd_energy_find(struct meters *meters, const char *sys);
/* The same for the meters from @first on, which are dropped if none of them can be read. */
int sysfs_keep_readable(struct meters *meters, unsigned int first);
/* The first line of @folder/@name, to be freed; or NULL and errno. */
char *sysfs_text(const char *folder, const char *name);
int sysfs_number(const char *path, uint64_t *number);
int sysfs_read(struct meter *meter, uint64_t *raw, struct pb_error *err);

#endif /* PBOX_METER_H */
