/* SPDX-License-Identifier: GPL-2.0 */
/* What Tier 1 needs of the host, for 'run' to insist on and 'doctor' to list. */
#ifndef PBOX_HOST_H
#define PBOX_HOST_H

#include "session/loop.h"

#define RUNTIME_PROGRAM	"crun"
#define INIT_PROGRAM	"catatonit"
#define SLIRP_PROGRAM	"slirp4netns"

#define MODPROBE_PROGRAM	"modprobe"
#define TUN_DEVICE		"/dev/net/tun"

int host_check_root(struct pb_error *err);
/* Each of the three is also the name of its Debian package.  Free @path. */
int host_find_program(const char *name, char **path, struct pb_error *err);
/* Without udev, nothing makes the device until its driver is loaded. */
int host_load_tun(struct loop *loop, struct pb_error *err);
/* Makes nothing: a state folder that is missing is judged by where it would be. */
int host_check_state(struct pb_error *err);

#endif /* PBOX_HOST_H */
