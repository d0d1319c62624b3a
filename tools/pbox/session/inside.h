/* SPDX-License-Identifier: GPL-2.0 */
/* How a session differs in the guest of Tier 3, where it has no evidence, image store or proxy. */
#ifndef PBOX_SESSION_INSIDE_H
#define PBOX_SESSION_INSIDE_H

#include <jansson.h>

#include "error.h"

struct container;
struct exec;
struct exec_end;
struct session;

/**
 * struct inside - session->inside there
 * @note: takes each event, and consumes @fields
 * @take_terminal: takes the master, from which a command's output is to be read
 * @started: in the place of exec_started()
 * @ended: and of exec_ended()
 * @plan_files: fills the container's layout
 * @connect: under --net record, leads its network namespace to the host
 * @settle: with the senders gone, waits until the host has what they left
 */
struct inside {
	void (*note)(struct session *session, const char *type, json_t *fields);
	void (*take_terminal)(struct exec *exec, int master);
	void (*started)(struct exec *exec);
	void (*ended)(struct exec *exec, const struct exec_end *end);
	int (*plan_files)(struct container *box, struct pb_error *err);
	int (*connect)(struct container *box, struct pb_error *err);
	void (*settle)(struct container *box);
};

#endif /* PBOX_SESSION_INSIDE_H */
