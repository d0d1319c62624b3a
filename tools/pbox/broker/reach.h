/* SPDX-License-Identifier: GPL-2.0 */
/* The addresses that the proxy could reach and the internet could not. */
#ifndef PBOX_REACH_H
#define PBOX_REACH_H

#include <netinet/in.h>
#include <stdint.h>

/*
 * The shortest prefix, of 128 bits, with which a rule can be said to name @addr: that of its
 * private block, or all of it for one of the host's own.  0 for an ordinary address.
 */
uint8_t reach_guard(const struct in6_addr *addr);

#endif /* PBOX_REACH_H */
