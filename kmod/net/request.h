/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Requests
 *
 * Under PBOX_NET_RECORD the owner's proxy does the sending, and the owner asks
 * what may go.  It reads its events on the thread that asks, so nothing here waits
 * for it to read them.  Failures set @extack.
 */
#ifndef _PBOX_NET_REQUEST_H
#define _PBOX_NET_REQUEST_H

#include "hold.h"

/**
 * struct pbox_question - what the owner asks
 * @target: where the bytes would go
 * @source: the port that the sandbox connected from, or 0
 * @exe: what to name as the program that asks, in the place of whoever has @source; or NULL
 * @method: what to show of a hold; NULL to ask the rules alone
 * @url: likewise
 * @truncated: @url was cut
 * @payload_fd: with @method, the current task's descriptor of the bytes
 */
struct pbox_question {
	struct pbox_target target;
	u16 source;
	const char *exe;
	const char *method;
	const char *url;
	bool truncated;
	int payload_fd;
};

/**
 * struct pbox_answer - what it is told; it starts zeroed
 * @action: what becomes of the bytes
 * @rule_id: the rule that allows or denies them, or 0
 * @origin: who connected; the caller frees its exe, even after a failure
 * @hold: a reference to the hold that was made, or NULL
 */
struct pbox_answer {
	enum pbox_action action;
	u64 rule_id;
	struct pbox_origin origin;
	struct pbox_hold *hold;
};

int pbox_request_ask(struct pbox_net *net, const struct sock *by,
		     const struct pbox_question *question, struct pbox_answer *answer,
		     struct netlink_ext_ack *extack);
/* -ENOENT, with @extack left alone, if @hold is settled. */
int pbox_request_cancel(struct pbox_hold *hold, const struct sock *by,
			struct netlink_ext_ack *extack);
/* Reads exactly @size bytes of a request's payload.  Hold no lock. */
int pbox_request_read(const struct pbox_hold *hold, u32 offset, void *buf, u32 size,
		      struct netlink_ext_ack *extack);

#endif /* _PBOX_NET_REQUEST_H */
