/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: The backstop
 *
 * A netfilter hook in the sandbox's network namespace.  It never holds a packet:
 * it drops each one that would leave other than by loopback and that the socket
 * layer did not approve.
 */
#ifndef _PBOX_NET_BACKSTOP_H
#define _PBOX_NET_BACKSTOP_H

struct pbox_net;

/* Needs pbox_backstop_free() even after a failure. */
int pbox_backstop_start(struct pbox_net *net);
void pbox_backstop_end(struct pbox_net *net);
/* A grace period after the end. */
void pbox_backstop_free(struct pbox_net *net);

#endif /* _PBOX_NET_BACKSTOP_H */
