/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between Linux 6.1 and 6.12. */
#ifndef _PBOX_COMPAT_H
#define _PBOX_COMPAT_H

#include <linux/version.h>

#ifndef CONFIG_X86_64
#error "pbox runs on x86-64 alone"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)

#define pbox_idmap		user_namespace
#define pbox_genl_ops		genl_ops
#define pbox_dump_attrs(cb)	(genl_dumpit_info(cb)->attrs)

#else

#define pbox_idmap		mnt_idmap
#define pbox_genl_ops		genl_split_ops
#define pbox_dump_attrs(cb)	(genl_info_dump(cb)->attrs)

/* ftruncate() has an LSM hook of its own, and ACLs are not set as attributes. */
#define PBOX_HAS_FILE_TRUNCATE
#define PBOX_HAS_SET_ACL

#endif

#endif /* _PBOX_COMPAT_H */
