// SPDX-License-Identifier: GPL-2.0
#include <libgen.h>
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
		return pb_fail(err, ENOENT, "%s is missing; run 'apt install %s'", name, name);
	return 0;
}

int host_load_tun(struct loop *loop, struct pb_error *err)
{
	__autofree char *program = NULL;
	struct child child = {};

	if (!access(TUN_DEVICE, F_OK))
		return 0;
	program = find_program(MODPROBE_PROGRAM);
	if (program && !loop_spawn(loop, &child, (const char *[]){ program, "-q", "tun", NULL },
				   (int[]){ -1, -1, -1 }, 3, err))
		loop_wait_child(loop, &child, MODPROBE_LIMIT);
	if (access(TUN_DEVICE, F_OK))
		return pb_fail(err, ENOENT, "%s is missing, and 'modprobe tun' did not make it; %s",
			       TUN_DEVICE, "give --net off");
	return 0;
}

int host_check_state(struct pb_error *err)
{
	__autofree char *path = NULL;
	int ret = state_path(STATE_SESSIONS, &path, err);
	char *folder = path;

	if (ret)
		return ret;
	while (access(folder, F_OK) && strcmp(folder, "/") != 0)
		folder = dirname(folder);
	return layers_check(folder, err);
}
