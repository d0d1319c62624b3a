/* SPDX-License-Identifier: GPL-2.0 */
/* A command in the guest.  The host keeps its record and its time-out: see vm/exec.c. */
#ifndef PBOX_GUEST_COMMAND_H
#define PBOX_GUEST_COMMAND_H

#include "guest/guest.h"
#include "session/exec.h"

guest_request_fn command_prepare, command_launch, command_terminal, command_signal, command_forget;

/* Those of struct inside. */
void command_take_terminal(struct exec *exec, int master);
void command_started(struct exec *exec);
void command_ended(struct exec *exec, const struct exec_end *end);

#endif /* PBOX_GUEST_COMMAND_H */
