/* SPDX-License-Identifier: GPL-2.0 */
/* The sandbox's gateway, from which all goes to the host.  vm/net.h is the other end. */
#ifndef PBOX_GUEST_NET_H
#define PBOX_GUEST_NET_H

#include "guest/guest.h"

/* That of struct inside. */
void guest_net_settle(struct container *box);

guest_request_fn guest_net_connected, guest_net_looked_up;
/* While a hold waits on the host.  It replies as "clock" would tell. */
guest_request_fn guest_net_pause;

#endif /* PBOX_GUEST_NET_H */
