/* SPDX-License-Identifier: GPL-2.0 */
/* What an OCI runtime is told: the container, and each process in it. */
#ifndef PBOX_OCI_H
#define PBOX_OCI_H

#include <jansson.h>

#include "session/user.h"

/* Where the sandbox sees its PID 1. */
#define OCI_INIT_PATH	"/dev/init"

/* The file systems of the sandbox's own that it may write to; then NULL. */
extern const char *const oci_scratch_mounts[];

/* Both give NULL if a string is not UTF-8, which JSON cannot carry. */
json_t *oci_container(const char *id, const char *init);
json_t *oci_process(char *const *argv, char *const *env, const char *cwd, const struct user *user);

json_t *seccomp_profile(void);

#endif /* PBOX_OCI_H */
