/* SPDX-License-Identifier: GPL-2.0 */
/* The module's limits, but for those that are part of the ABI. */
#ifndef _PBOX_LIMITS_H
#define _PBOX_LIMITS_H

#define PBOX_HOOKS_MAX		160
#define PBOX_SANDBOXES_MAX	4096
#define PBOX_LISTENERS_MAX	256

/* Changed paths that a sandbox remembers.  Later ones are reported at each change. */
#define PBOX_PATHS_MAX		262144

#endif /* _PBOX_LIMITS_H */
