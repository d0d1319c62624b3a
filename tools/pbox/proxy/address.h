/* SPDX-License-Identifier: GPL-2.0 */
/* Socket addresses of both families, as destinations. */
#ifndef PBOX_PROXY_ADDRESS_H
#define PBOX_PROXY_ADDRESS_H

#include <sys/socket.h>

#include "dest.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct pb_dest address_to_dest(const struct sockaddr *address);
/* Returns the length. */
socklen_t address_from_dest(const struct pb_dest *dest, union address *address);
/* HOST[:PORT] as a URL has it; the port is left out if it is 0 or @usual_port.  Free it. */
char *address_authority(const struct pb_dest *dest, uint16_t usual_port);

#endif /* PBOX_PROXY_ADDRESS_H */
