/* SPDX-License-Identifier: GPL-2.0 */
/* What a container needs of the host, for 'run' to insist on and 'doctor' to list. */
#ifndef PBOX_HOST_H
#define PBOX_HOST_H

#include "session/loop.h"

#define RUNTIME_PROGRAM	"crun"
#define INIT_PROGRAM	"catatonit"
#define SLIRP_PROGRAM	"slirp4netns"
#define MKFS_PROGRAM	"mke2fs"

#define MODPROBE_PROGRAM	"modprobe"
#define TUN_DEVICE		"/dev/net/tun"
#define LOOP_DEVICE		"/dev/loop-control"

int host_check_root(struct pb_error *err);
/* For the programs above; the error names the Debian package.  Free @path. */
int host_find_program(const char *name, char **path, struct pb_error *err);
/* Without udev, nothing makes the device until its driver is loaded. */
int host_load_driver(struct loop *loop, const char *driver, const char *device, const char *advice,
		     struct pb_error *err);
int host_load_tun(struct loop *loop, struct pb_error *err);
int host_load_loop(struct loop *loop, struct pb_error *err);
/* The sessions' folder or, if that is missing, the nearest one above it.  Free @path. */
int host_find_state(char **path, struct pb_error *err);
int host_check_state(struct pb_error *err);

#endif /* PBOX_HOST_H */
