/* SPDX-License-Identifier: GPL-2.0 */
/* The proxy's jail. */
#ifndef PBOX_PROXY_CONFINE_H
#define PBOX_PROXY_CONFINE_H

#include <fcntl.h>

#include "error.h"

/* The one way in which a file can be opened afterwards. */
#define CONFINE_OPEN_FLAGS	(O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC)

/* Leaves only stderr and the channel of what was inherited. */
int confine_descriptors(struct pb_error *err);
/* The empty @folder becomes the root.  Without @network, no socket can be made or connected. */
int confine_proxy(int folder, bool network, struct pb_error *err);

#endif /* PBOX_PROXY_CONFINE_H */
