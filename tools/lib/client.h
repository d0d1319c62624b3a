/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A client of the module.  Failures carry the module's errno and its own words.
 * Pointers in what a callback is given last until it returns, and a callback
 * makes no request on the client that called it.  A negative result from one
 * ends the walk, and is returned with the struct pb_error left as it is.
 */
#ifndef PB_CLIENT_H
#define PB_CLIENT_H

#include <stdbool.h>
#include <stdint.h>

#include "../../uapi/pbox.h"
#include "dest.h"
#include "error.h"

struct pb_client;

struct pb_mount {
	int fd;			/* the mount's root; O_PATH will do */
	enum pbox_file_class file_class;
	const char *path;	/* where the sandbox sees it */
};

struct pb_sandbox_config {
	const char *name;
	int cgroup_fd;
	int pid;		/* its mount, network, UTS, IPC and cgroup namespaces are taken */
	const struct pb_mount *mounts;
	unsigned int nr_mounts;
	bool owned;		/* by this client, which then gets every event */
	uint64_t clock_resolution;	/* ns; 0 is the default */
	bool has_clock_start;
	uint64_t clock_start;
	enum pbox_net_mode net_mode;
	uint64_t hold_timeout;	/* ns; 0 rejects at once */
	uint64_t clock_of;	/* the id of a sandbox whose clock it shares, or 0 */
	uint32_t private_link;	/* the index of its interface to @private_net, or 0 */
	struct pb_dest private_net;
	enum pbox_pod_mode pod;
	bool pausable;
	bool real_clock;	/* the host's, with no setting and no pause */
	const uint8_t *seed;	/* PBOX_SEED_SIZE bytes, or NULL */
	const uint32_t *devices;	/* the st_rdev of each that it is handed */
	unsigned int nr_devices;
};

struct pb_role_config {
	enum pbox_role_id id;
	int pid;		/* as for a sandbox */
	const struct pb_mount *mounts;
	unsigned int nr_mounts;
	int cgroup_fd;		/* for a tool */
};

struct pb_status {
	char name[PBOX_NAME_SIZE];
	uint64_t id;
	char cgroup[PBOX_PATH_SIZE];
	bool owned, dying, pausable, paused, real_clock;
	uint64_t clock_resolution;
	int64_t clock_offset;
	enum pbox_net_mode net_mode;
	uint64_t hold_timeout;
	uint32_t private_link;
	struct pb_dest private_net;
	uint64_t pod;		/* its id, or 0 */
	uint64_t counters[__PBOX_COUNTER_COUNT];
	bool has_guard;
	uint64_t guard[__PBOX_GUARD_COUNT];
	bool has_traffic;
	uint64_t sent[__PBOX_ROLE_COUNT], received[__PBOX_ROLE_COUNT];
};

struct pb_hold {
	uint64_t id;
	char sandbox[PBOX_NAME_SIZE];
	enum pbox_hold_kind kind;
	struct pb_dest dest;
	uint32_t length;
	uint32_t pid;
	enum pbox_role_id role;
	uint64_t time, deadline;
	bool truncated;			/* these three are a request's */
	char method[PBOX_METHOD_SIZE];
	char url[PBOX_URL_SIZE];
	char exe[PBOX_PATH_SIZE];
};

struct pb_request {
	struct pb_dest dest;	/* its address counts if its prefix is 128 */
	uint8_t guard;		/* the shortest prefix that may allow a guarded address, or 0 */
	uint16_t source_port;
	const char *exe;	/* names the program, in the place of @source_port; or NULL */
	int payload;		/* -1 to ask the rules alone */
	const char *method, *url;	/* with @payload; a long @url is cut */
};

struct pb_ruling {
	enum pbox_action action;
	uint64_t rule, hold;	/* ids, or 0 */
	uint32_t pid;		/* 0, with an empty @exe, if it is not known */
	enum pbox_role_id role;
	char exe[PBOX_PATH_SIZE];
};

struct pb_rule {
	uint64_t id;
	char sandbox[PBOX_NAME_SIZE];
	enum pbox_action action;
	struct pb_dest dest;
};

struct pb_operator {
	bool known, has_loginuid;
	uint32_t pid, uid, loginuid;
	char comm[16];
};

/* Fields that an event's type lacks are zero, and strings empty. */
struct pb_event {
	enum pbox_cmd type;
	const char *sandbox;
	uint64_t time;
	uint32_t pid, ppid, uid, euid;
	enum pbox_role_id role;
	const char *exe, *path;
	const void *data;	/* ARGV or DATA */
	size_t data_len;
	uint32_t offset;
	bool truncated;
	enum pbox_file_class file_class;
	enum pbox_file_op file_op;
	enum pbox_outcome outcome;
	enum pbox_scope scope;
	struct pb_rule rule;	/* RULED and RULE_*; the id alone, if any, for SETTLED */
	bool private;		/* RULED: no rule decided, but the private network */
	struct pb_operator by;
	enum pbox_guard_kind guard_kind;	/* these are for PROBING and TAMPERING */
	uint64_t count;
	uint32_t target;
	const char *comm;
	const char *peer;	/* these are for PEER_* */
	enum pbox_net_mode peer_net;
	struct pb_hold hold;	/* HELD and SETTLED; the id alone for PAYLOAD */
};

typedef int (*pb_event_fn)(const struct pb_event *event, void *arg);
typedef int (*pb_status_fn)(const struct pb_status *status, void *arg);
typedef int (*pb_hold_fn)(const struct pb_hold *hold, void *arg);
typedef int (*pb_rule_fn)(const struct pb_rule *rule, void *arg);

/* Not root, no module and a module of another ABI each get their own message. */
int pb_client_open(struct pb_client **client, struct pb_error *err);
/* Takes NULL. */
void pb_client_close(struct pb_client *client);
/* Readable when there are events.  It is closed on exec. */
int pb_client_fd(const struct pb_client *client);

/*
 * @fn gets each event, from pb_client_dispatch() and also while a request waits
 * for its reply.  Set it before making an owned sandbox, or listening.
 */
void pb_client_on_event(struct pb_client *client, pb_event_fn fn, void *arg);
/*
 * Delivers up to 256 waiting events without blocking, and returns how many.
 * -ENOBUFS says that some were lost; the client goes on working.
 */
int pb_client_dispatch(struct pb_client *client, struct pb_error *err);
/* Here and below, a NULL @sandbox is every one. */
int pb_listen(struct pb_client *client, const char *sandbox, uint64_t events,
	      struct pb_error *err);

/* @status may be NULL. */
int pb_sandbox_new(struct pb_client *client, const struct pb_sandbox_config *config,
		   struct pb_status *status, struct pb_error *err);
int pb_sandbox_del(struct pb_client *client, const char *name, struct pb_status *status,
		   struct pb_error *err);
int pb_sandbox_get(struct pb_client *client, const char *name, struct pb_status *status,
		   struct pb_error *err);
int pb_sandbox_pause(struct pb_client *client, const char *name, bool paused,
		     struct pb_status *status, struct pb_error *err);
int pb_sandbox_each(struct pb_client *client, pb_status_fn fn, void *arg, struct pb_error *err);

/* Between these, the tasks in that cgroup are not sandboxed. */
int pb_role_reserve(struct pb_client *client, const char *sandbox, enum pbox_role_id role,
		    int cgroup_fd, struct pb_error *err);
int pb_role_start(struct pb_client *client, const char *sandbox,
		  const struct pb_role_config *config, struct pb_error *err);
/* For a tool. */
int pb_role_end(struct pb_client *client, const char *sandbox, int cgroup_fd, struct pb_error *err);

int pb_hold_get(struct pb_client *client, uint64_t id, struct pb_hold *hold,
		struct pb_error *err);
int pb_hold_each(struct pb_client *client, const char *sandbox, pb_hold_fn fn, void *arg,
		 struct pb_error *err);
/* The whole payload: hold->length bytes, which the caller frees. */
int pb_hold_read(struct pb_client *client, const struct pb_hold *hold, void **payload,
		 struct pb_error *err);
/* @len bytes of it from @offset, all of which must lie within it. */
int pb_hold_read_part(struct pb_client *client, const struct pb_hold *hold, uint32_t offset,
		      void *bytes, uint32_t len, struct pb_error *err);
int pb_verdict(struct pb_client *client, uint64_t id, enum pbox_action action,
	       enum pbox_scope scope, struct pb_error *err);

/* For an owner.  A hold's events may come before these return. */
int pb_request(struct pb_client *client, const char *sandbox, const struct pb_request *request,
	       struct pb_ruling *ruling, struct pb_error *err);
int pb_hold_cancel(struct pb_client *client, uint64_t id, struct pb_error *err);

/* @id may be NULL. */
int pb_rule_add(struct pb_client *client, const char *sandbox, enum pbox_action action,
		const struct pb_dest *dest, uint64_t *id, struct pb_error *err);
int pb_rule_del(struct pb_client *client, const char *sandbox, uint64_t id,
		struct pb_error *err);
int pb_rule_each(struct pb_client *client, const char *sandbox, pb_rule_fn fn, void *arg,
		 struct pb_error *err);

#endif /* PB_CLIENT_H */
