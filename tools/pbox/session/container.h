/* SPDX-License-Identifier: GPL-2.0 */
/* Tier 1: a container that the module knows as a sandbox. */
#ifndef PBOX_CONTAINER_H
#define PBOX_CONTAINER_H

#include "session/exec.h"
#include "session/ids.h"
#include "session/job.h"
#include "session/monitor.h"
#include "session/network.h"
#include "session/runtime.h"

/**
 * struct container - session->box at Tier 1
 * @session: its owner
 * @client: owns the sandbox: when it closes, the module kills every task
 * @on_events: reads it
 * @monitor: records what is read
 * @registered: the module has the sandbox
 * @layout: its files
 * @ids: its users, as the host knows them
 * @stage: the bundle, with their mounts; or -1
 * @cgroup: its folder, or -1
 * @jobs: the commands' cgroups
 * @runtime: starts its processes
 * @init_program: its PID 1, on the host
 * @init: that process
 * @root: its root folder, or -1
 * @slirp_program: NULL under --net off
 * @relay_dns: the host's resolver is on its loopback
 * @network: its link
 */
struct container {
	struct session *session;
	struct pb_client *client;
	struct event *on_events;
	struct monitor monitor;
	bool registered;
	struct layout layout;
	struct ids ids;
	int stage;
	int cgroup;
	struct jobs jobs;
	struct runtime runtime;
	char *init_program;
	struct child init;
	int root;
	char *slirp_program;
	bool relay_dns;
	struct network network;
};

/* Records the events that are waiting. */
void container_read_events(struct container *box);

/* Sets the session's guarantees, after the guard's.  So many events were @lost. */
void container_claim(struct container *box, uint64_t lost);
/* Drops what container_start() made, once the processes and their cgroup are gone. */
void container_undo(struct container *box);

static inline uid_t container_host_id(const struct container *box, uid_t inside)
{
	return id_to_host(&box->ids, inside);
}

/* The parts of struct tier. */
int container_check(struct session *session, struct pb_error *err);
int container_start(struct session *session, struct pb_error *err);
int container_prepare(struct exec *exec, struct pb_error *err);
int container_launch(struct exec *exec, const int stdio[3], struct pb_error *err);
void container_signal(struct exec *exec, int number);
void container_forget(struct exec *exec);
void container_describe(struct session *session, json_t *status);

#endif /* PBOX_CONTAINER_H */
