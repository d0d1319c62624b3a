/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The guest's one way out.  It tells of each connection and each DNS query that its sandbox makes,
 * and the host makes the same one to its proxy, from a namespace that leads nowhere else.
 *
 *   "connect" {id, addr, port, pid, exe}   is answered by   "connected" {id, stream}
 *   "lookup" {id, query}                   is answered by   "looked_up" {id, answer}
 *   "clock" {offset}                       is not answered
 *
 * Bytes are in hex.  An answer without its stream or bytes is a refusal.
 */
#ifndef PBOX_VM_NET_H
#define PBOX_VM_NET_H

#include "broker/broker.h"
#include "vm/vm.h"

/* Of each of the first two, so many may be unanswered. */
#define NET_WAITING_MAX		64
/* Twice what the proxy serves at once.  One more is reset. */
#define NET_CONNECTIONS_MAX	(2 * CHANNEL_CONNECTIONS_MAX)
/* Of both together, the host takes so many a second.  The rest wait. */
#define NET_RATE		2000
#define NET_DATAGRAM_MAX	4096
/* Before the name of a program, wherever the host shows one that the guest gave. */
#define NET_EXE_PREFIX		"guest:"

/* With @broker connected to a namespace of its own: sets vm->net. */
int vm_net_start(struct vm *vm, struct broker *broker, struct pb_error *err);
/* The text of that namespace's /proc/net/dev, to be freed; or NULL. */
char *vm_net_read_devices(const struct vm *vm);
/* Takes a vm that has none. */
void vm_net_stop(struct vm *vm);

vm_notice_fn vm_net_connect, vm_net_lookup, vm_net_clock;
/* From the "offset" of @fields: the sandbox's wall time less the host's, within its limits. */
int64_t vm_net_offset(const json_t *fields);

#endif /* PBOX_VM_NET_H */
