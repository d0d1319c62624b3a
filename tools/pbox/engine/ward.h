/* SPDX-License-Identifier: GPL-2.0 */
/* A process of an engine's container, as the Supervisor knows it. */
#ifndef PBOX_ENGINE_WARD_H
#define PBOX_ENGINE_WARD_H

#include "control/call.h"
#include "session/caller.h"

/**
 * struct ward - a process that a foster is the parent of
 * @call: the foster's request
 * @caller: its command, and the delivery of its output
 * @argv: its words
 * @pid: its id, which is not reused while the foster lives; or 0
 * @pidfd: the same for when that has died; or -1
 * @pending: a signal that came before @pid, or 0
 * @oom_kills: the container's count when it began
 * @delivered: it has ended, and the engine has its output
 * @orphaned: the foster has gone
 * @sealed: so is the evidence, or it never will be
 */
struct ward {
	struct call *call;
	struct caller caller;
	char **argv;
	pid_t pid;
	int pidfd;
	int pending;
	uint64_t oom_kills;
	bool delivered, orphaned, sealed;
};

/* Lets the engine have its end and frees it, if nothing is left to wait for. */
void ward_review(struct ward *ward);

#endif /* PBOX_ENGINE_WARD_H */
