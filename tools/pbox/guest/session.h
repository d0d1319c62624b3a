/* SPDX-License-Identifier: GPL-2.0 */
/* The guest's one session: a container of Tier 2, whose record is the host's. */
#ifndef PBOX_GUEST_SESSION_H
#define PBOX_GUEST_SESSION_H

#include "guest/guest.h"

/* These wait. */
guest_request_fn guest_start, guest_settle, guest_stop;

/* session->tool_caller in the guest, and the host's answer to it. */
void guest_tell_caller(struct session *session, int fd);
guest_request_fn guest_attach_caller;

/* Tells the host, once, if the sandbox has died or failed. */
void guest_tell_end(struct guest *guest);

#endif /* PBOX_GUEST_SESSION_H */
