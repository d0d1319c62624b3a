// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "session/fs.h"
#include "session/host.h"
#include "session/layers.h"
#include "session/state.h"

#define MODPROBE_LIMIT	(60 * NSEC_PER_SEC)

int host_check_root(struct pb_error *err)
{
	if (geteuid())
		return pb_fail(err, EPERM, "Tier 1 needs root; use sudo, or give --tier 0");
	return 0;
}

int host_find_program(const char *name, char **path, struct pb_error *err)
{
	*path = find_program(name);
	if (!*path)
		return pb_fail(err, ENOENT, "%s is missing; run 'apt install %s'", name,
			       strcmp(name, MKFS_PROGRAM) ? name : "e2fsprogs");
	return 0;
}

int host_load_driver(struct loop *loop, const char *driver, const char *device, const char *advice,
		     struct pb_error *err)
{
	__autofree char *program = NULL;
	struct child child = {};

	if (!access(device, F_OK))
		return 0;
	program = find_program(MODPROBE_PROGRAM);
	if (program && !loop_spawn(loop, &child, (const char *[]){ program, "-q", driver, NULL },
				   (int[]){ -1, -1, -1 }, 3, err))
		loop_wait_child(loop, &child, MODPROBE_LIMIT);
	if (access(device, F_OK))
		return pb_fail(err, ENOENT, "%s is missing, and 'modprobe %s' did not make it; %s",
			       device, driver, advice);
	return 0;
}

int host_load_tun(struct loop *loop, struct pb_error *err)
{
	return host_load_driver(loop, "tun", TUN_DEVICE, "give --net off", err);
}

int host_load_loop(struct loop *loop, struct pb_error *err)
{
	return host_load_driver(loop, "loop", LOOP_DEVICE, "drop --disk", err);
}

int host_find_state(char **path, struct pb_error *err)
{
	int ret = state_path(STATE_SESSIONS, path, err);

	while (!ret && access(*path, F_OK) && strcmp(*path, "/") != 0) {
		char *slash = strrchr(*path, '/');

		slash[slash == *path] = '\0';
	}
	return ret;
}

int host_check_state(struct pb_error *err)
{
	__autofree char *path = NULL;

	return host_find_state(&path, err) ?: layers_check(path, err);
}
