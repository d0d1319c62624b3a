// SPDX-License-Identifier: GPL-2.0
/* The meters that are files: the processors'. */
#include <ctype.h>
#include <string.h>

#include "meter/meter.h"
#include "session/alloc.h"
#include "session/fs.h"

#define ATTRIBUTE_MAX	4096

char *sysfs_text(const char *folder, const char *name)
{
	__autofree char *path = path_join(folder, name);
	char *text = read_file(AT_FDCWD, path, ATTRIBUTE_MAX);

	if (text)
		*strchrnul(text, '\n') = '\0';
	return text;
}

int sysfs_number(const char *path, uint64_t *number)
{
	__autofree char *text = read_file(AT_FDCWD, path, ATTRIBUTE_MAX);
	char *end;

	if (!text)
		return -1;
	errno = 0;
	*number = strtoull(text, &end, 10);
	if (!isdigit(*text) || *end != '\n')
		errno = EBADMSG;
	return errno ? -1 : 0;
}

int sysfs_read(struct meter *meter, uint64_t *raw, struct pb_error *err)
{
	return sysfs_number(meter->path, raw) ? pb_fail_errno(err, "cannot read %s", meter->path) : 0;
}

/* If one answers all stay, so that a sum which lacks another is not taken for whole. */
int sysfs_keep_readable(struct meters *meters, unsigned int first)
{
	int code = ENOENT;
	uint64_t raw;

	for (unsigned int i = first; i < meters->count; i++) {
		if (!sysfs_number(meters->all[i].path, &raw))
			return 0;
		code = errno;
	}
	while (meters->count > first)
		meter_free(&meters->all[--meters->count]);
	return code;
}

void meters_find_cpu(struct meters *meters, const char *sys)
{
	int rapl = rapl_find(meters, sys), amd = amd_energy_find(meters, sys);
	int code = rapl == ENOENT ? amd : rapl;

	if (!rapl || !amd)
		return;
	if (code == ENOENT)
		meters->no_cpu = xstrdup("this host has no RAPL or amd_energy counter");
	else if (code == EACCES || code == EPERM)
		meters->no_cpu = xstrdup("only root may read the processor's energy counters");
	else
		meters->no_cpu = xasprintf("the processor's energy counters cannot be read: %s",
					   strerror(code));
}
