// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>

#include "knob.h"
#include "util.h"

int knob_read(const char *path, char *text, size_t size)
{
	__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);

	if (got < 0)
		return -errno;
	text[got] = 0;
	return 0;
}

int knob_write(const char *path, const char *text)
{
	__autoclose int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

int knobs_set(struct knob *knobs, size_t count)
{
	size_t i;
	int err;

	for (i = 0; i < count; i++) {
		struct knob *knob = &knobs[i];

		err = knob->old[0] ? 0 : knob_read(knob->path, knob->old, sizeof(knob->old));
		if (!err)
			err = knob_write(knob->path, knob->value);
		if (err) {
			fprintf(stderr, "# cannot set %s: %s\n", knob->path, strerror(-err));
			knobs_restore(knobs, i);
			return err;
		}
	}
	return 0;
}

void knobs_restore(const struct knob *knobs, size_t count)
{
	while (count--)
		if (knob_write(knobs[count].path, knobs[count].old))
			fprintf(stderr, "# cannot restore %s: %m\n", knobs[count].path);
}

struct knob freezer_knobs[NR_FREEZER_KNOBS] = {
	{ "/sys/power/pm_test", "freezer", "none" },
	{ "/sys/module/suspend/parameters/pm_test_delay", "0" },
	{ "/sys/power/sync_on_suspend", "0" },
};
