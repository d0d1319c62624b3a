/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between Linux 6.1 and 6.12. */
#ifndef _PBOX_COMPAT_H
#define _PBOX_COMPAT_H

#include <linux/version.h>
#include <asm/current.h>

#ifndef CONFIG_X86_64
#error "pbox runs on x86-64 alone"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)

#define pbox_idmap		user_namespace
#define pbox_quota_super	struct super_block
#define pbox_genl_ops		genl_ops
#define pbox_owner_arg		unsigned long
#define pbox_dump_attrs(cb)	(genl_dumpit_info(cb)->attrs)
#define pbox_udp_table(net)	((void)(net), &udp_table)
#define pbox_unmapped_area(len)	get_unmapped_area(NULL, 0, len, 0, 0)

/* The head of a proto_ops' accept(), and a call from it to another's. */
#define PBOX_ACCEPT(name, listener, sock) \
	name(struct socket *listener, struct socket *sock, int flags, bool kern)
#define pbox_call_accept(ops, listener, sock)	((ops)->accept(listener, sock, flags, kern))

/* splice() and sendfile() reach a socket by an operation that no LSM hook sees. */
#define PBOX_HAS_SENDPAGE

/* pidfd_send_signal() takes no flags. */
#define PIDFD_SIGNAL_PROCESS_GROUP	0

/* The LSM hook of perf_event_open() is given the attributes. */
#define PBOX_HAS_PERF_OPEN_ATTR

/* The per-CPU symbol at which "current" is. */
#define PBOX_CURRENT_TASK	"current_task"

#define pbox_register_direct	register_ftrace_direct_multi
#define pbox_unregister_direct	unregister_ftrace_direct_multi

#else

#define pbox_idmap		mnt_idmap
#define pbox_quota_super	const struct super_block
#define pbox_genl_ops		genl_split_ops
#define pbox_owner_arg		int
#define pbox_dump_attrs(cb)	(genl_info_dump(cb)->attrs)
#define pbox_udp_table(net)	((net)->ipv4.udp_table)
#define pbox_unmapped_area(len)	mm_get_unmapped_area(current->mm, NULL, 0, len, 0, 0)

#define PBOX_ACCEPT(name, listener, sock) \
	name(struct socket *listener, struct socket *sock, struct proto_accept_arg *arg)
#define pbox_call_accept(ops, listener, sock)	((ops)->accept(listener, sock, arg))

/* ftruncate() has an LSM hook of its own, and ACLs are not set as attributes. */
#define PBOX_HAS_FILE_TRUNCATE
#define PBOX_HAS_SET_ACL

#define PBOX_HAS_URING_CMD_HEADER

/* io_uring_enter() waits on a timer of its own, and timerfd has read_iter(). */
#define PBOX_HAS_URING_WAIT_TIMER
#define PBOX_HAS_TIMERFD_READ_ITER

#define PBOX_CURRENT_TASK	"pcpu_hot"
static_assert(!offsetof(struct pcpu_hot, current_task));

#define pbox_register_direct			register_ftrace_direct
#define pbox_unregister_direct(ops, stub)	unregister_ftrace_direct(ops, stub, false)

#endif

#endif /* _PBOX_COMPAT_H */
