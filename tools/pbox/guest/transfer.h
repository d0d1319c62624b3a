/* SPDX-License-Identifier: GPL-2.0 */
/* The guest's ends of "pbox cp" and "pbox forward".  None of these waits. */
#ifndef PBOX_GUEST_TRANSFER_H
#define PBOX_GUEST_TRANSFER_H

#include "guest/guest.h"

guest_request_fn guest_copy, guest_forward, guest_forward_cut;

/* Attaches a socket to the stream that the member @name gives, and returns its peer. */
int guest_attach(struct guest *guest, const json_t *fields, const char *name, struct pb_error *err);

#endif /* PBOX_GUEST_TRANSFER_H */
