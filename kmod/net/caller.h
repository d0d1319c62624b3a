/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Callers
 *
 * Under PBOX_NET_RECORD the owner knows a connection by its ports alone, and may
 * ask who made it after its socket is closed.  A caller is noted at connect(),
 * and listed as its SYN leaves: its port is chosen by then, and no one can yet ask.
 */
#ifndef _PBOX_NET_CALLER_H
#define _PBOX_NET_CALLER_H

#include "flow.h"

int pbox_callers_create(struct pbox_net *net);
void pbox_callers_free(struct pbox_net *net);

/* The current task is about to connect @flow to its peer. */
int pbox_caller_note(struct pbox_flow *flow);
/* The first SYN of @flow is leaving from the port @source.  Does not sleep. */
void pbox_caller_list(struct pbox_flow *flow, u16 source);
/* @flow makes no more connections. */
void pbox_caller_end(struct pbox_flow *flow);

/*
 * Who connected from @source to @port, with a PID of 0 if that is not certain.
 * The caller frees @origin->exe.
 */
int pbox_caller_find(struct pbox_net *net, u16 source, u16 port, struct pbox_origin *origin);

#endif /* _PBOX_NET_CALLER_H */
