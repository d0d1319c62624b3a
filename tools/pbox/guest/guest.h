/* SPDX-License-Identifier: GPL-2.0 */
/* pbox-guest: the first process of a Tier 3 guest, which runs a container for the host. */
#ifndef PBOX_GUEST_H
#define PBOX_GUEST_H

#include "session/session.h"
#include "vm/link.h"

/* The guest's state folder. */
#define GUEST_STATE	"/var/lib/pbox"

/**
 * struct guest - the agent.  Each part keeps its own state, which starts as NULL.
 * @loop: its one loop
 * @link: to the host
 * @config: the host's settings, as far as they bear on the container
 * @setup: the request "start"
 * @session: once that has come; its box is a struct container
 * @steps: the requests that are to be served outside the loop's callbacks, since they wait
 * @told: the host knows that the session is to end
 * @commands: those that the host has not forgotten
 * @net: the connections that lead out
 */
struct guest {
	struct loop loop;
	struct link *link;
	struct config config;
	json_t *setup;
	struct session *session;
	json_t *steps;
	bool told;
	LIST_HEAD(, command) commands;
	struct guest_net *net;
};

/* Of a session in the guest. */
struct guest *guest_of(const struct session *session);

/* Serves a request, by the table in requests.c, and adds to the object @reply. */
typedef int guest_request_fn(struct guest *guest, const json_t *fields, json_t *reply,
			     struct pb_error *err);

/* The link's: serves a request, or puts it among the steps. */
int guest_receive(void *guest, const char *kind, json_t *fields, struct pb_error *err);
void guest_take_steps(struct guest *guest);

/* A member that names a stream, for link_attach(). */
static inline int guest_stream(const json_t *fields, const char *name)
{
	return (int)json_integer_value(json_object_get(fields, name));
}

/* Mounts what a system needs, and loads the modules.  Returns the host's connection. */
int guest_boot(struct pb_error *err);
/* Tells the console @why, unless that is NULL, and ends the machine. */
void guest_halt(const struct pb_error *why) __attribute__((__noreturn__));

/* Sends the upper layers on a stream. */
guest_request_fn guest_files_changes;
/* Mounts the read-only disks and GUEST_STATE, before the session is made. */
int guest_files_mount(struct guest *guest, struct pb_error *err);
/* These two are those of struct inside. */
int guest_files_plan(struct container *box, struct pb_error *err);
int guest_net_connect(struct container *box, struct pb_error *err);

#endif /* PBOX_GUEST_H */
