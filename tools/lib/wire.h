/* SPDX-License-Identifier: GPL-2.0 */
/* Inside the client: the exchange of messages (wire.c), and their meaning (decode.c). */
#ifndef PB_WIRE_H
#define PB_WIRE_H

#include <libmnl/libmnl.h>

#include "client.h"

/* The attributes of a message or a nest, by type.  Those that it lacks are NULL. */
struct pb_attrs {
	const struct nlattr *at[__PBOX_A_COUNT];
};

typedef int (*pb_reply_fn)(const struct nlmsghdr *reply, void *arg);

/* Starts the client's next request, which has room for the largest that the ABI allows. */
struct nlmsghdr *pb_wire_begin(struct pb_client *client, uint8_t cmd, bool dump);
/* Sends it.  @fn gets each reply; if it is NULL, none is expected. */
int pb_wire_call(struct pb_client *client, pb_reply_fn fn, void *arg, struct pb_error *err);
/* Makes room for the events of a full queue of holds that ends at once. */
void pb_wire_become_owner(struct pb_client *client);

void pb_attrs_parse(const struct nlmsghdr *msg, struct pb_attrs *attrs);
/* An unsigned number of any width, or 0. */
uint64_t pb_attr_number(const struct nlattr *attr);
void pb_decode_status(const struct pb_attrs *attrs, struct pb_status *status);
void pb_decode_hold(const struct pb_attrs *attrs, struct pb_hold *hold);
void pb_decode_ruling(const struct pb_attrs *attrs, struct pb_ruling *ruling);
void pb_decode_rule(const struct pb_attrs *attrs, struct pb_rule *rule);
/* False if @msg is no event that this version knows.  @event points into @msg. */
bool pb_decode_event(const struct nlmsghdr *msg, struct pb_event *event);

#endif /* PB_WIRE_H */
