/* SPDX-License-Identifier: GPL-2.0 */
/* Sets of capabilities, with a bit for each. */
#ifndef PBOX_CAPS_H
#define PBOX_CAPS_H

#include <jansson.h>
#include <linux/capability.h>
#include <stdint.h>

#include "error.h"

#define CAP_BIT(name)	(1ULL << CAP_##name)

/* A container's usual ones, less NET_RAW and MKNOD. */
#define CAPS_DEFAULT	(CAP_BIT(AUDIT_WRITE) | CAP_BIT(CHOWN) | CAP_BIT(DAC_OVERRIDE) |	\
			 CAP_BIT(FOWNER) | CAP_BIT(FSETID) | CAP_BIT(KILL) |			\
			 CAP_BIT(NET_BIND_SERVICE) | CAP_BIT(SETFCAP) | CAP_BIT(SETGID) |	\
			 CAP_BIT(SETPCAP) | CAP_BIT(SETUID) | CAP_BIT(SYS_CHROOT))

/* Adds @name, in either case and with or without "CAP_"; or "ALL". */
int caps_add(uint64_t *caps, const char *name, struct pb_error *err);
/* A list of names, each with "CAP_". */
json_t *caps_to_json(uint64_t caps);
/* The name of one of @caps that, held over the host, leaves a sandbox uncontained; or NULL. */
const char *caps_uncontained(uint64_t caps);

#endif /* PBOX_CAPS_H */
